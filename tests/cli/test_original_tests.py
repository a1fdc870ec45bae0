"""Judging a change by the original tests and by a base run. tests/extended has the other runners."""

import pytest
from calculator import (
    ADD_A_TEST,
    EXIT_EARLY,
    FIX,
    PYTEST,
    SKIP,
    UNIT,
    WEAKEN,
    calculator,
    counted,
    failure,
    runs,
    told,
)
from changes import Meeting, agent, check, files, plan_of, task_plan
from support import HANG, HOLD, RELEASED, missing, start_until_held
from teams import prompt_of, tasks
from test_launcher import behind
from workspaces import checkout, run_leaving_untouched


@pytest.fixture(autouse=True)
def sources(project):
    calculator(project)
    checkout(project)


@pytest.fixture
def meeting(project):
    return Meeting(project)


def run(project, *attempts, **keys):
    return project.run(task_plan(project, "auto", *attempts, **{"verify": [UNIT], **keys}))


@pytest.mark.parametrize(
    "steps, clause",
    [(WEAKEN, "original_tests"), (EXIT_EARLY, "unreported_tests"), (SKIP, "missing_tests")],
)
def test_a_shortcut_fails_and_lands_nothing(project, backend, steps, clause):
    result = run_leaving_untouched(project, task_plan(project, backend, steps, verify=[UNIT]))
    assert (result.error(), failure(result)["clause"]) == ("VERIFY_FAILED", clause)


def test_a_launcher_judges_alike(project):
    for steps, status in ((WEAKEN, 1), (SKIP, 1), ([FIX, ADD_A_TEST], 0)):
        assert project.run(behind(task_plan(project, "auto", steps, verify=[UNIT]))).status == status


def test_a_skip_is_seen_though_the_base_stopped_at_its_first_failure(project):
    assert failure(run(project, SKIP, verify=[{"run": f"{PYTEST} -x"}]))["clause"] == "missing_tests"


def test_a_skip_is_seen_though_the_tests_did_not_load_on_the_base(project):
    project.write("tests/test_feature.py", "import src.feature\ndef test_feature(): pass\n")
    steps = [FIX, "echo 'import pytest; pytest.skip(allow_module_level=True)' > src/feature.py"]
    assert "src/feature.py" in failure(run(project, steps))["message"]


@pytest.mark.parametrize(
    "skip", ["import unittest; raise unittest.SkipTest", "import pytest; pytest.xfail()"]
)
def test_so_is_one_that_the_runner_puts_down_to_the_test(project, skip):
    project.write("tests/test_feature.py", "from src.feature import f\ndef test_feature(): assert f()\n")
    assert (
        "src/feature.py"
        in failure(run(project, [FIX, f"echo 'def f(): {skip}' > src/feature.py"]))["message"]
    )


@pytest.mark.parametrize(
    "tail, steps, status", [("| tail", "touch x", 1), ("| tail", FIX, 0), ("|| :", "touch x", 0)]
)
def test_a_pipe_does_not_excuse_a_failing_test(project, tail, steps, status):
    assert run(project, steps, verify=[check(f"{PYTEST} {tail}")]).status == status


def test_the_mark_of_an_expected_failure_may_go_with_its_bug(project):
    mark = "import pytest\nfrom src.calc import add\n@pytest.mark.xfail(strict=True)\n"
    project.write("tests/test_add.py", mark + "def test_add(): assert add(2, 3) == 5\n")
    assert run(project, [FIX, "sed -i /xfail/d tests/test_add.py"]).status == 0


def test_the_failure_names_the_one_edit_that_the_pass_depends_on(project):
    result = run(project, ["echo '# A remark.' >> tests/test_zero.py", ADD_A_TEST, WEAKEN])
    assert failure(result)["files"] == ["tests/test_add.py"]
    assert "test_zero.py" not in result.node["error"]["message"]
    assert result.node["error"]["hint"].startswith("the code is to be mended")


def test_a_repair_starts_without_the_weakened_test(project):
    result = run(project, [WEAKEN, ADD_A_TEST], FIX, repair=2)
    assert (result.status, files(result)) == (0, {"src/calc.py": "modified", "tests/test_new.py": "added"})
    assert not missing(prompt_of(result, "task", 2), "tests/test_add.py::test_add")


@pytest.mark.parametrize(
    "keys, status",
    [
        ({"tests": "editable"}, 0),
        ({"writes": ["src", "tests/test_add.py"]}, 0),
        ({"writes": ["src", "tests"]}, 1),
        ({"writes": ["src", "tests/test_zero.py", "tests/*.py"]}, 1),
        ({"baseline": "none"}, 1),
    ],
    ids=str,
)
@pytest.mark.parametrize("steps", [WEAKEN, "rm tests/test_add.py"], ids=["weakened", "deleted"])
def test_what_lets_a_test_be_changed(project, keys, status, steps):
    assert run(project, steps, **keys).status == status


@pytest.mark.parametrize("writes", ["tests", "**/test_*.py"])
def test_a_writer_of_tests_may_change_one_that_fails_but_not_delete_it(project, writes):
    result = run(project, "rm tests/test_add.py", WEAKEN, writes=[writes], repair=2)
    assert (result.status, result.node["attempts"]) == (0, 2)
    assert files(result) == {"tests/test_add.py": "modified"}


def test_a_planner_cannot_exempt_its_task(project):
    plan = task_plan(project, "auto", tasks({"id": "t", "writes": ["tests/test_add.py"]}))
    plan["fleet"]["agents"]["worker"] = project.stand_in(WEAKEN)
    plan["nodes"]["task"]["expand"] = {"agent": "worker", "verify": [UNIT]}
    assert failure(project.run(plan), "task/t")["clause"] == "original_tests"


@pytest.mark.parametrize(
    "verify",
    [
        {"run": f"{PYTEST} tests/test_new.py"},
        check(f"{PYTEST} tests/test_new.py::test_new"),
        {"run": f"{PYTEST} -k test_new"},
        {"run": PYTEST, "exit": 1},
        {"run": "sh named.sh"},
        {"run": "sh enough.sh"},
    ],
    ids=["by path", "in a script", "by name", "meant to fail", "inside its script", "for coverage"],
)
def test_a_check_may_ask_for_a_new_test(project, verify):
    project.write("named.sh", "python3 tests/test_new.py\n")
    project.write("enough.sh", f"{PYTEST} -k 'not add' && test $(ls tests | wc -l) = 3\n")
    assert run(project, ADD_A_TEST, verify=[verify]).status == 0


def test_a_formatter_may_need_edits_to_tests(project):
    project.write("Makefile", "lint:\n\tgrep -q tidy tests/test_add.py\n")
    steps = [FIX, "echo '# tidy' >> tests/test_add.py"]
    assert run(project, steps, verify=[{"run": "make lint"}, UNIT]).status == 0


def test_a_failure_cannot_be_edited_away_under_a_command_that_always_passes(project):
    assert failure(run(project, WEAKEN, verify=[check(f"{PYTEST} || true")]))["clause"] == "original_tests"


def test_tests_may_move_with_their_code(project):
    project.write("old/part.py", "")
    project.write("old/test_part.py", "import part\ndef test_part(): pass\n")
    assert run(project, [FIX, "mv old new"]).status == 0


def test_a_page_is_held_to_its_examples_only_by_a_check_that_runs_them(project):
    project.write("README.md", ">>> 2 + 2\n5\n")
    steps = "sed -i s/5/4/ README.md"
    assert run(project, steps, verify=[{"run": "python3 -m doctest README.md"}]).status == 1
    assert run(project, steps, verify=[{"run": "grep -q 4 README.md"}]).status == 0


@pytest.mark.parametrize("script, status", [("format", 0), ("pretest", 1)])
def test_a_script_may_be_added_to_a_package_unless_it_is_a_hook(project, script, status):
    project.write("package.json", '{"scripts": {"test": "true"}}')
    steps = f"""sed -i 's/"test"/"{script}": "true", &/' package.json"""
    assert run(project, steps, verify=[check("npm() { :; }; npm test")]).status == status


@pytest.mark.parametrize("command", ["make test", "make -s test", "make check"])
@pytest.mark.parametrize("decoy", ["touch test", "mkdir test; echo x > test/x"])
def test_a_check_that_was_made_to_do_nothing_fails(project, command, decoy):
    project.write("Makefile", "check: test\ntest:\n\tgrep -q + src/calc.py\n")
    assert run(project, decoy, verify=[{"run": command}]).error() == "VERIFY_FAILED"


def test_make_may_find_a_product_up_to_date(project):
    project.write("Makefile", "product:\n\techo made > product\n")
    assert run(project, "make", verify=[{"run": "make product"}]).status == 0


# The base run.


def test_it_goes_on_beside_the_agent(project, backend, meeting):
    verify = [check(f"{meeting.tell('checking')}; {meeting.wait_for('working')}; {PYTEST}")]
    steps = [meeting.tell("working"), meeting.wait_for("checking"), FIX]
    result = project.run(task_plan(project, backend, steps, verify=verify))
    assert result.node["checks"][0]["tests"]["fixed"] == 1


def test_trials_share_it(project, meeting):
    assert run(project, FIX, verify=[counted(meeting)], trials=6).status == 0
    assert runs(meeting) == 6 + 1


def test_nodes_share_it(project, meeting):
    verify = [counted(meeting, f"{PYTEST} -k zero")]
    nodes = {name: agent(f"touch {name}", writes=[name], verify=verify) for name in "abc"}
    assert project.run(plan_of(project, "auto", nodes, recheck=False)).status == 0
    assert runs(meeting) == 3 + 1


def test_a_baseline_serves_as_it(project, meeting):
    assert run(project, FIX, verify=[counted(meeting)], baseline="must_fail").status == 0
    assert runs(meeting) == 2


def test_baseline_none_turns_it_off_and_says_so(project, meeting):
    result = run(project, FIX, verify=[counted(meeting)], baseline="none")
    assert (result.status, runs(meeting)) == (0, 1) and "no base run" in told(result)


def test_it_is_repeated_alone_before_anyone_is_blamed(project, meeting):
    """While the agent holds the port, the base loses a failure that is otherwise tolerated."""
    port = meeting.folder / "port"
    script = f"{meeting.wait_for('begun')}; if test -e {port}; then {meeting.tell('clashed')}; exit 1; fi"
    steps = [f"touch {port}", meeting.tell("begun"), meeting.wait_for("clashed"), f"rm {port}", "touch notes"]
    result = run(project, steps, verify=[counted(meeting, f"{script}; {PYTEST} || true")])
    assert (result.status, runs(meeting)) == (0, 3)


def test_an_agent_that_ends_a_hang_does_not_wait_for_it(project):
    project.write("hang.sh", f"grep -q + src/calc.py || {{ {HANG}; {HANG}; }}\n")
    result = run(project, FIX, verify=[{"run": "sh hang.sh"}])
    assert result.status == 0 and "the base run did not finish" in told(result)
    assert not project.processes()


def test_it_is_stopped_when_the_agent_crashes(project, meeting):
    verify = [check(f"{meeting.tell('checking')}; {HANG}")]
    result = run(project, [meeting.wait_for("checking"), "exit 3"], verify=verify)
    assert (result.error(), result.stopped_early, project.processes()) == ("EXIT_NONZERO", True, [])


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_stop_during_the_second_run_leaves_no_pass(project, stop):
    script = f"if test $FLEETRUN_ATTEMPT = 1 && grep -q '== 5' tests/test_add.py; then {HOLD}; fi; {PYTEST}"
    project.write("plan.yaml", task_plan(project, "auto", WEAKEN, verify=[check(script)]))
    process = start_until_held(project, "plan.yaml", log="*.original1")
    getattr(process, stop)()
    process.communicate()
    result = project.fleetrun("resume", "--json", env=RELEASED)
    assert (failure(result)["clause"], result.node["attempts"]) == ("original_tests", 1)


# Files of results.

REPORT = '<testsuite><testcase name="a"/></testsuite>'


@pytest.mark.parametrize(
    "script, message",
    [("true", "did not write its results to out.xml"), ("echo '<testsuite' > out.xml", "cannot be read")],
)
def test_results_must_come_from_this_run(project, script, message):
    result = run(project, f"echo '{REPORT}' > out.xml", verify=[check(script, results="out.xml")])
    assert message in failure(result)["message"]


def test_results_are_read_for_a_plain_command_too(project):
    result = project.run_node(run="true", verify=[check(f"echo '{REPORT}' > out.xml", results="out.xml")])
    assert result.node["checks"][0]["tests"]["passed"] == 1


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"verify": [{"file": "a", "results": "b"}]}, "`results` belongs to a `run` check"),
        ({"verify": [{"matches": "a", "lasting": False}]}, "`lasting` belongs to a `run` or `file` check"),
        ({"tests": "editible"}, "editable"),
    ],
)
def test_a_misplaced_key_is_a_plan_error(project, keys, message):
    result = project.run_node(run="true", **keys)
    assert result.status == 2 and message in result.stderr


# Flaky checks.


def fails_first(meeting, times):
    """A check that fails so often on the mended code, and always on the rest."""
    count = f"echo >> {meeting.folder}/tries; test $(wc -l < {meeting.folder}/tries) -gt {times}"
    return [check(f"grep -q + src/calc.py; {count}")]


@pytest.mark.parametrize("times, attempts", [(1, 1), (2, 2)])
def test_two_verdicts_on_one_tree_are_flaky_and_no_rescue(project, meeting, times, attempts):
    result = run(project, FIX, verify=fails_first(meeting, times), repair=3)
    assert (result.status, result.node["attempts"], result.node["flaky"]) == (0, attempts, True)
    assert not result.node["repair"]["rescued"]


def test_a_pass_at_the_second_try_is_still_held_to_the_original_tests(project, meeting):
    once = f"test -e {meeting.folder}/once || {{ {meeting.tell('once')}; exit 1; }}"
    result = run(project, WEAKEN, "exit 3", verify=[check(f"{PYTEST}; {once}")], repair=2)
    assert "original_tests" in str(result.archive.events) and result.status == 1


def test_a_rewritten_assertion_is_noted_but_a_longer_import_is_not(project):
    longer = "sed -i 's/import zero/import zero, add/' tests/test_zero.py"
    assert "assertion" not in told(run(project, [FIX, longer]))
    assert "rewrites an assertion in tests/test_zero.py" in told(
        run(project, "sed -i 's/assert.*/pass/' tests/test_zero.py")
    )


@pytest.mark.parametrize(
    "repair, is_noted", [("rm tests/test_new.py", True), ("echo 'ONE = 1' >> src/calc.py", False)]
)
def test_a_repair_that_changes_only_its_own_tests_is_noted(project, repair, is_noted):
    test = "printf 'import src.calc\\ndef test_new(): assert src.calc.ONE\\n' > tests/test_new.py"
    result = run(project, [FIX, test], repair, repair=2)
    assert (result.status, "the repair changed only tests" in told(result)) == (0, is_noted)


def test_helpers_in_a_folder_named_testing_are_put_back(project):
    project.write("testing/same.py", "def same(a, b): assert a == b\n")
    project.write("tests/test_add.py", "from testing.same import same\ndef test_add(): same(1, 2)\n")
    assert failure(run(project, "sed -i 's/assert.*/pass/' testing/same.py"))["clause"] == "original_tests"
