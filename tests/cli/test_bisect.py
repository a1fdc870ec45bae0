"""A check that fails downstream of accepted changes names the node that broke it."""

import pytest
from changes import agent, check, plan_of
from support import missing

SOUND = check("! grep -rq poison --include=*.txt .", name="sound")


def chain(count, culprit):
    """Nodes n0, n1… that each add a file after the one before. One of the files is poison."""
    return {
        f"n{i}": agent(
            f"echo {'poison' if i == culprit else 'fine'} > n{i}.txt",
            writes=[f"n{i}.txt"],
            needs=[f"n{i - 1}"] if i else [],
        )
        for i in range(count)
    }


def gate(needs, *checks, **keys):
    return {"run": "true", "needs": needs, "verify": list(checks or [SOUND]), **keys}


@pytest.mark.parametrize("land", ["tree", "patch"])
@pytest.mark.parametrize("culprit", [0, 2, 4])
def test_the_change_that_broke_a_check_is_the_root_cause(project, backend, land, culprit):
    result = project.run(plan_of(project, backend, {**chain(5, culprit), "gate": gate(["n4"])}, land=land))
    assert result.report["root_causes"] == [f"n{culprit}"]
    assert result.nodes["gate"]["caused_by"] == [f"n{culprit}"]
    assert result.nodes["gate"]["checks"][0]["broken_by"] == f"n{culprit}"
    assert [result.nodes[f"n{i}"]["attempts"] for i in range(5)] == [1] * 5
    assert all(project.has(f"n{i}.txt") == (land == "tree") for i in range(5))


def test_the_search_is_logarithmic_and_told_on_the_console(project):
    writers = {
        "w": {
            "matrix": {"i": list(range(32))},
            "writes": ["${{ matrix.i }}.txt"],
            "shell": True,
            "run": "test ${{ matrix.i }} = 9 && echo poison > 9.txt || echo fine > ${{ matrix.i }}.txt",
        }
    }
    result = project.run({"nodes": {**writers, "gate": gate(["w"])}})
    assert result.report["root_causes"] == ["w[9]"]
    assert result.nodes["gate"]["checks"][0]["probes"] <= 12
    assert not missing(result.stderr, "passes before the change of 'w[9]'", "root causes: w[9]")


def test_an_agent_that_inherits_a_failure_gets_no_mode(project, backend):
    last = agent("echo fine > own.txt", needs=["n2"], writes=["own.txt"], verify=[SOUND])
    result = project.run(plan_of(project, backend, {**chain(3, 1), "last": last}))
    assert (result.report["root_causes"], result.mode("last"), result.report["modes"]) == (["n1"], None, {})


def test_an_agent_that_breaks_its_own_check_is_the_root_cause(project, backend):
    last = agent("echo poison > own.txt", needs=["n2"], writes=["own.txt"], verify=[SOUND])
    result = project.run(plan_of(project, backend, {**chain(3, None), "last": last}))
    assert result.report["root_causes"] == ["last"] and "caused_by" not in result.nodes["last"]


def test_a_check_that_needs_the_nodes_own_work_is_tried_with_it(project):
    both = check("test -e own.txt; ! grep -q poison *.txt")
    last = agent("echo fine > own.txt", needs=["n2"], writes=["own.txt"], verify=[both])
    assert project.run(plan_of(project, "auto", {**chain(3, 1), "last": last})).report["root_causes"] == [
        "n1"
    ]


def test_a_check_that_first_needs_an_early_change_still_finds_a_later_culprit(project):
    both = check("test -e n0.txt; ! grep -q poison *.txt")
    result = project.run(plan_of(project, "auto", {**chain(4, 2), "gate": gate(["n3"], both)}))
    assert result.report["root_causes"] == ["n2"]


def test_no_one_is_blamed_for_a_check_that_never_passed(project):
    result = project.run(plan_of(project, "auto", {**chain(3, None), "gate": gate(["n2"], check("false"))}))
    assert result.report["root_causes"] == ["gate"]


def test_no_one_is_blamed_for_a_check_that_failed_only_once(project):
    seen = project.share() / "seen"
    flaky = check(f"test -e {seen} || {{ touch {seen}; false; }}")
    result = project.run(plan_of(project, "auto", {**chain(2, None), "gate": gate(["n1"], flaky)}))
    assert (result.report["root_causes"], result.nodes["gate"]["checks"][0]["probes"]) == (["gate"], 1)


def test_a_node_with_a_failure_of_its_own_is_a_root_cause_too(project):
    result = project.run(
        plan_of(project, "auto", {**chain(2, 0), "gate": gate(["n1"], SOUND, check("false"))})
    )
    assert result.report["root_causes"] == ["n0", "gate"]


@pytest.mark.parametrize(
    "nodes, keys",
    [
        ({"gate": gate(["n1"])}, {"bisect": False}),
        ({"gate": gate(["n1"], check("! grep -q poison *.txt || sleep 9", timeout="200ms"))}, {}),
        ({"gate": {"run": "grep -q fine n0.txt", "needs": ["n1"]}}, {}),
        ({"gate": agent("true", needs=["n1"], baseline="must_fail", verify=[SOUND])}, {}),
    ],
    ids=["turned off", "timed out", "a command", "meant to fail"],
)
def test_what_is_not_bisected(project, nodes, keys):
    result = project.run(plan_of(project, "auto", {**chain(2, 0), **nodes}, **keys))
    assert result.report["root_causes"] == ["gate"]
    assert "bisected" not in {event["type"] for event in result.archive.events}


def test_a_reviewer_that_approved_the_culprit_carries_a_warning(project):
    review = agent("echo '{\"approve\": true}'", role="reviewer", needs=["n1"])
    result = project.run(
        plan_of(project, "auto", {**chain(2, 1), "review": review, "gate": gate(["review"])})
    )
    found = result.nodes["review"]["attribution"]
    assert (found["primary"], [signal["code"] for signal in found["signals"]]) == (None, ["FM-3.3"])


def test_tests_that_were_written_first_are_not_to_blame(project):
    suite = check("for test in tests/*; do test ! -e $test || sh $test; done")
    result = project.run(
        plan_of(
            project,
            "auto",
            {
                "tests": agent("mkdir tests; echo 'grep -q right a' > tests/a.sh"),
                "code": agent("echo wrong > a", needs=["tests"], writes=["a"], verify=[suite]),
            },
        )
    )
    assert (result.report["root_causes"], result.mode("code")) == (["code"], "FM-3.2")


def test_a_node_that_trades_one_failure_for_another_shares_the_blame(project):
    loud = check("! grep -H poison *.txt")
    last = agent("echo fine > n0.txt; echo poison > own.txt", needs=["n0"], verify=[loud])
    assert project.run(plan_of(project, "auto", {**chain(1, 0), "last": last})).report["root_causes"] == [
        "n0",
        "last",
    ]


def test_a_boundary_that_does_not_hold_twice_blames_no_one(project):
    runs = project.share() / "runs"
    flaky = check(f"echo >> {runs}; test $(wc -l < {runs}) -gt 2")
    result = project.run(plan_of(project, "auto", {**chain(2, None), "gate": gate(["n1"], flaky)}))
    assert result.report["root_causes"] == ["gate"]
