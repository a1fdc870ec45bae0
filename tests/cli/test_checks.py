"""Acceptance checks: `run`, `matches`, `not_matches` and `file`."""

import pytest

from support import HANG, MIB, eventually, say, shell

VERDICTS = [
    ({"run": "true"}, True),
    ({"run": "false"}, False),
    ({"run": ["grep", "-q", "all well", "notes.txt"]}, True),
    ({"run": "sh -c 'exit 3'", "exit": 3}, True),
    ({"run": "true", "exit": 3}, False),
    ({"run": "sh -c 'kill -KILL $$'"}, False),
    ({"run": "echo 12 passed", "matches": r"\d+ passed"}, True),
    ({"run": "echo 12 passed", "matches": "widget"}, False),
    ({"run": "sh -c 'echo 12 passed; exit 1'", "matches": "passed"}, False),
    ({"run": "echo 12 passed", "not_matches": "skipped"}, True),
    ({"run": "echo 1 skipped", "not_matches": "skipped"}, False),
    ({"run": "sh -c 'echo 1 skipped >&2'", "not_matches": "skipped"}, False),
    ({"matches": r"widget \d+"}, True),
    ({"matches": "(?i)WIDGET"}, True),
    ({"matches": "WIDGET"}, False),
    ({"matches": "^widget 42 is r.par.$"}, True),
    ({"not_matches": "TODO"}, True),
    ({"not_matches": r"\d\d"}, False),
    ({"file": "notes.txt"}, True),
    ({"file": "absent.txt"}, False),
    ({"file": "notes.txt", "matches": "all well"}, True),
    ({"file": "notes.txt", "matches": "widget"}, False),
    ({"file": "notes.txt", "not_matches": "widget"}, True),
    ({"file": "notes.txt", "matches": "all", "not_matches": "well"}, False),
    ({"file": "absent.txt", "not_matches": "anything"}, False),
]


@pytest.mark.parametrize("check, passes", VERDICTS, ids=[str(check) for check, _ in VERDICTS])
def test_verdict_is_the_same_for_an_agent_and_a_command(project, check, passes):
    project.write("notes.txt", "all well\n")
    plan = project.agent_plan([say("widget 42 is réparé")], verify=[check])
    plan["nodes"]["command"] = {"run": "echo widget 42 is réparé", "verify": [check]}
    result = project.run(plan)
    assert result.error() == result.error("command") == (None if passes else "VERIFY_FAILED")
    assert result.status == (0 if passes else 1)


@pytest.mark.parametrize("position", range(3))
def test_one_failing_check_fails_the_node_and_is_named(project, position):
    checks = [{"run": "true"}, {"matches": "hi"}]
    checks.insert(position, {"name": "the odd one", "run": "false"})
    result = project.run_node(run="echo hi", verify=checks)
    assert result.error() == "VERIFY_FAILED"
    assert "the odd one" in result.node["error"]["message"]


def test_claim_that_fails_its_check_does_not_release_dependents(project):
    plan = project.agent_plan([say("All tests pass.")], verify=[{"run": "false"}])
    plan["nodes"]["ship"] = {"run": "touch shipped", "needs": ["task"]}
    assert project.run(plan).statuses == {"task": "failed", "ship": "skipped"}
    assert not project.has("shipped")


def test_failed_command_is_not_saved_by_its_checks(project):
    assert project.run_node(run="false", verify=[{"run": "true"}]).error() == "EXIT_NONZERO"


def test_checks_see_the_work_in_the_dir_and_env_of_the_node(project):
    project.write("lib/widget", "broken")
    checks = [{"file": "widget", "matches": "mended"}, {"run": "grep mended widget"}, {"run": "printenv OWN"}]
    steps = ["echo mended > widget", say("done")]
    result = project.run_agent(steps, dir="lib", env={"OWN": "1"}, verify=checks)
    assert result.statuses == {"task": "passed"}


def test_check_has_no_shell_even_where_its_node_has(project):
    node = shell("true", verify=[{"run": ["echo", "$HOME; false"], "matches": r"\$HOME; false"}])
    assert project.run_node(**node).statuses == {"task": "passed"}


@pytest.mark.parametrize("program", ["no-such-program", "./plan.yaml"])
def test_check_that_cannot_start_is_broken(project, program):
    result = project.run_agent([say("done")], verify=[{"run": program}])
    assert (result.status, result.error()) == (1, "CHECK_BROKEN")
    assert program in result.node["error"]["message"]


def test_check_that_hangs_is_stopped_and_fails(project):
    result = project.run_node(run="true", verify=[{"run": HANG, "timeout": "200ms"}])
    assert result.error() == "VERIFY_FAILED"
    assert result.stopped_early
    assert eventually(lambda: not project.processes())


HAYSTACKS = {
    "start": b"NEEDLE\n" + b"hay\n" * (3 * MIB // 4),
    "middle": b"hay\n" * (3 * MIB // 8) + b"NEEDLE\n" + b"hay\n" * (3 * MIB // 8),
    "across the first MiB": b"h" * (MIB - 3) + b"NEEDLE" + b"y" * MIB,
    "end": b"hay\n" * (3 * MIB // 4) + b"NEEDLE\n",
    "after NUL and bad UTF-8": b"hay\0\xff\xc3 NEEDLE\n",
}


@pytest.mark.parametrize("place", HAYSTACKS)
@pytest.mark.parametrize("key, error", [("matches", None), ("not_matches", "VERIFY_FAILED")])
def test_regex_sees_all_of_the_text(project, place, key, error):
    project.write("haystack", HAYSTACKS[place])
    plan = project.agent_plan(["cat haystack"], verify=[{key: "NEEDLE"}])
    plan["nodes"].update(
        output={"run": "cat haystack", "verify": [{key: "NEEDLE"}]},
        command={"run": "true", "verify": [{"run": "cat haystack", key: "NEEDLE"}]},
        file={"run": "true", "verify": [{"file": "haystack", key: "NEEDLE"}]},
    )
    result = project.run(plan)
    assert {name: result.error(name) for name in plan["nodes"]} == dict.fromkeys(plan["nodes"], error)


def test_regex_that_gives_up_does_not_pass_for_no_match(project):
    result = project.run_node(run=["echo", "a" * 80 + "!b"], verify=[{"not_matches": "^(a|aa)+$|!b"}])
    assert result.statuses == {"task": "failed"}
    assert result.stopped_early


def test_file_check_does_not_wait_on_a_pipe(project):
    result = project.run_node(run="mkfifo pipe", verify=[{"file": "pipe", "matches": "x"}])
    assert result.error() == "VERIFY_FAILED"
