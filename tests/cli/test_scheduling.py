"""Order, the job limit, and what a failure does to the rest of the run."""

import itertools
import random
import signal

import pytest

from support import HANG, await_file, eventually, shell


def test_node_runs_after_its_needs_whatever_the_order_in_the_file(project):
    graph = {"join": ["left", "right"], "left": ["root"], "right": ["root"], "root": []}
    nodes = {name: shell(f"echo {name} >> order", needs=needs) for name, needs in graph.items()}
    assert project.run({"nodes": nodes}, "-j", "4").status == 0
    first, *middle, last = project.read("order").split()
    assert (first, sorted(middle), last) == ("root", ["left", "right"], "join")


@pytest.mark.parametrize("jobs", [1, 3])
def test_job_limit_is_reached_and_never_passed(project, jobs):
    script = f"""
        echo 1 >> changes
        if (( $(grep -cx 1 changes) >= {jobs} )); then touch full; fi
        {await_file("full")}
        sleep 0.05
        echo -1 >> changes
    """
    result = project.run({"nodes": {f"n{i}": shell(script) for i in range(7)}}, "-j", str(jobs))
    assert result.status == 0
    assert max(itertools.accumulate(map(int, project.read("changes").split()))) == jobs


def test_node_does_not_wait_for_a_wave_to_end(project):
    result = project.run({"nodes": {
        "slow": shell(await_file("second-ran")),
        "first": {"run": "true"},
        "second": {"run": "touch second-ran", "needs": ["first"]},
    }}, "-j", "2")
    assert set(result.statuses.values()) == {"passed"}


def test_longest_path_starts_first(project):
    graph = {"lone": [], "head": [], "body": ["head"], "tail": ["body"], "other": []}
    nodes = {name: shell(f"echo {name} >> order", needs=needs) for name, needs in graph.items()}
    project.run({"nodes": nodes}, "-j", "1")
    assert project.read("order").split()[:2] == ["head", "body"]


def test_failure_blocks_its_descendants_and_nothing_else(project):
    result = project.run({"nodes": {
        "bad": {"run": "false"},
        "child": {"run": "touch ran", "needs": ["bad"]},
        "grandchild": {"run": "touch ran", "needs": ["child", "free"]},
        "free": {"run": "true"},
        "free-child": {"run": "true", "needs": ["free"]},
    }}, "-j", "1")
    assert (result.status, result.report["status"]) == (1, "failed")
    assert result.statuses == {
        "bad": "failed", "child": "skipped", "grandchild": "skipped", "free": "passed", "free-child": "passed"
    }
    assert result.nodes["child"]["reason"] == result.nodes["grandchild"]["reason"] == "blocked"
    assert result.nodes["child"]["blocked_by"] == ["bad"]
    assert result.report["root_causes"] == ["bad"]
    assert not project.has("ran")


@pytest.mark.parametrize("options", [[], ["--fail-fast"]], ids=str)
def test_allowed_failure_is_reported_yet_stops_nothing(project, options):
    result = project.run({"nodes": {
        "shaky": {"run": "false", "allow_failure": True},
        "task": {"run": "echo ${{ needs.shaky.status }}", "needs": ["shaky"]},
    }}, *options)
    assert (result.status, result.report["status"]) == (0, "passed")
    assert result.error("shaky") == "EXIT_NONZERO"
    assert result.output() == "failed"


def test_fail_fast_stops_what_runs_and_starts_no_more(project):
    result = project.run({"nodes": {
        "bad": shell(f"{await_file('started')}; false"),
        "slow": shell(f"touch started; {HANG}"),
        "after-bad": {"run": "touch ran", "needs": ["bad"]},
        "after-slow": {"run": "touch ran", "needs": ["slow"]},
        "queued": {"run": "touch ran"},
    }}, "-j", "2", "--fail-fast")
    assert (result.status, result.report["status"]) == (1, "failed")
    assert (result.statuses["bad"], result.statuses["slow"]) == ("failed", "cancelled")
    assert result.statuses["queued"] in ("skipped", "cancelled")
    assert result.report["root_causes"] == ["bad"]
    assert result.stopped_early
    assert not project.has("ran")
    assert eventually(lambda: not project.processes())


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_signal_cancels_the_run_and_leaves_its_record(project, number, status):
    project.write("plan.yaml", {"nodes": {
        "done": {"run": "true"},
        "slow": shell(f"{HANG} & touch started; wait", needs=["done"]),
        "later": {"run": "touch ran", "needs": ["slow"]},
    }})
    process = project.start("plan.yaml", "--json")
    started = eventually(lambda: project.has("started"))
    process.send_signal(number)
    result = project.finish(process)
    assert started and result.stopped_early
    assert (result.status, result.report["status"]) == (status, "cancelled")
    assert (result.statuses["done"], result.statuses["slow"]) == ("passed", "cancelled")
    assert result.archive.events
    assert not project.has("ran")
    assert eventually(lambda: not project.processes())


def test_many_nodes_each_keep_their_own_output(project):
    nodes = {f"n{i}": {"run": f"echo {i}", "needs": [f"n{i // 2}"] if i else []} for i in range(500)}
    result = project.run({"nodes": nodes}, "-j", "16")
    assert [result.output(name) for name in nodes] == [str(i) for i in range(500)]


def test_two_runs_can_share_a_project(project):
    for mine, other in ("ab", "ba"):
        project.write(f"{mine}.yaml", {"nodes": {mine: shell(f"touch {mine}; {await_file(other)}")}})
    processes = [project.start(f"{name}.yaml", "--json") for name in "ab"]
    first, second = [project.finish(process) for process in processes]
    assert (first.statuses, second.statuses) == ({"a": "passed"}, {"b": "passed"})
    assert first.report["archive"] != second.report["archive"]


@pytest.mark.parametrize("jobs", ["1", "2", "9"])
def test_short_and_long_commands_each_get_their_own_result(project, jobs):
    kinds = [
        lambda name: ({"run": ["echo", name]}, ("passed", name)),
        lambda name: ({"run": ["sh", "-c", f"echo {name}; sleep 0.012; echo end; false"]},
                      ("failed", f"{name}\nend")),
        lambda name: ({"run": "./absent"}, ("failed", None)),
        lambda name: ({"run": ["sh", "-c", f"(sleep 0.003; echo {name}) &"]}, ("passed", name)),
        lambda name: ({"run": HANG, "timeout": "1ms"}, ("failed", None)),
    ]
    choose = random.Random(1).choice
    cases = {f"n{index}": choose(kinds)(f"n{index}") for index in range(60)}
    result = project.run({"nodes": {name: node for name, (node, _) in cases.items()}}, "-j", jobs)
    found = {name: (node["status"], node.get("output") or None) for name, node in result.nodes.items()}
    assert found == {name: expected for name, (_, expected) in cases.items()}


def test_a_stop_reaches_commands_that_are_only_just_starting(project):
    nodes = {"bad": {"run": "./absent"}} | {f"slow{index}": {"run": HANG} for index in range(5)}
    for _ in range(5):
        result = project.run({"nodes": nodes}, "-j", "6", "--fail-fast")
        ends = [event for event in result.archive.events if event["type"] == "work_finished"]
        assert result.status == 1 and {event["signal"] for event in ends} <= {signal.SIGTERM}
        assert not project.processes()
