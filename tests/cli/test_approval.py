"""`approval` checks, and the commands that go with them: `approve`, `reject` and `diff`."""

import getpass
import os
import pty
import select
import subprocess
from contextlib import contextmanager

import pytest
from changes import Meeting, agent, check, fate
from support import FLEETRUN, PATIENCE, eventually, missing, shell
from tickets import TEXT, attempts, backlog, edit, edited, events, prompt_of
from workspaces import git

ASK = {"approval": "Is it right?"}


def held(*steps, **keys):
    return agent(*steps, verify=[ASK, check("true")], **keys)


def resume(project):
    return project.fleetrun("resume", "--json")


def await_questions(project, count):
    assert eventually(lambda: project.fleetrun("show").stdout.count("for approval") == count)


def test_a_node_waits_while_the_rest_goes_on_and_the_run_says_what_to_do(project):
    nodes = {"a": held(edit(1, "A")), "after": {"run": "head -1 f", "needs": "a"}, "b": agent(edit(20, "B"))}
    result = project.run(backlog(project, nodes))
    run = result.report["run"]
    assert (result.status, result.report["status"]) == (4, "waiting")
    assert (result.statuses, project.read("f")) == (
        {"a": "waiting", "after": "pending", "b": "passed"},
        edited(n20="B"),
    )
    commands = [f"fleetrun {verb} {run} a" for verb in ("diff", "approve", "reject")]
    assert missing(result.stderr, "Is it right?", f"fleetrun resume {run}", *commands) == []
    assert (resume(project).status, project.fleetrun("approve", run, "a").status) == (4, 0)
    result = resume(project)
    assert (result.status, result.output("after"), attempts(result)) == (0, "A", {"a": 1, "after": 1, "b": 1})
    approval = result.nodes["a"]["approval"]
    assert (approval["status"], approval["by"].split()[0], approval["time"][:2]) == (
        "approved",
        getpass.getuser(),
        "20",
    )
    assert project.read("f") == edited(n1="A", n20="B")


def test_nobody_is_asked_about_work_that_fails_its_other_checks(project):
    result = project.run(backlog(project, {"task": agent(edit(1, "A"), verify=[ASK, check("false")])}))
    assert (result.status, events(project, "approval_asked")) == (1, [])


def test_a_rejection_revises_that_node_alone(project):
    nodes = {"a": held(edit(1, "A"), "sed -i '1s/$/ revised/' f"), "b": held(edit(20, "B"))}
    project.run(backlog(project, nodes))
    assert project.fleetrun("reject", "a").status == 2
    assert project.fleetrun("reject", "a", "-m", "Too short: ${{ x }}").status == 0
    assert project.fleetrun("approve", "b").status == 0
    result = resume(project)
    assert (result.status, attempts(result), project.read("f")) == (4, {"a": 2, "b": 1}, edited(n20="B"))
    assert "Too short: ${{ x }}" in prompt_of(result, "a", 2)
    project.fleetrun("approve", "a")
    result = resume(project)
    assert (result.status, project.read("f")) == (0, edited(n1="A revised", n20="B"))
    assert project.fleetrun("replay", "--recheck", result.report["archive"]).status == 0


def test_answers_reach_a_run_that_is_under_way(project):
    meeting = Meeting(project)
    nodes = {
        "a": held(edit(1, "A"), edit(1, "AA")),
        "after": shell(meeting.tell("done"), needs="a"),
        "slow": shell(meeting.wait_for("done")),
    }
    project.write("plan.yaml", backlog(project, nodes, concurrency=2))
    process = project.start("plan.yaml", "--json")
    await_questions(project, 1)
    assert project.fleetrun("reject", "a", "-m", "More.").stdout == "rejected a\n"
    assert eventually(lambda: len(events(project, "approval_asked")) == 2)
    project.fleetrun("approve", "a")
    assert (project.finish(process).status, project.read("f")) == (0, edited(n1="AA"))


def test_a_command_is_approved_before_it_starts(project):
    plan = {"nodes": {"task": {"run": "touch deployed", "verify": [ASK]}}}
    assert (project.run(plan).status, project.fleetrun("reject", "task", "-m", "Not today.").status) == (4, 0)
    result = resume(project)
    assert (result.status, "Not today." in result.node["error"]["message"]) == (1, True)
    assert (resume(project).status, project.has("deployed")) == (4, False)
    project.fleetrun("approve", "task")
    assert (resume(project).status, project.has("deployed")) == (0, True)


@pytest.mark.parametrize("altered", ["build", "deploy"])
def test_a_commands_approval_lapses_with_it_or_with_what_it_needs(project, altered):
    nodes = {
        "build": {"run": "echo one"},
        "deploy": {"run": "touch deployed", "needs": "build", "verify": [ASK]},
    }
    project.run({"nodes": nodes})
    project.fleetrun("approve", "deploy")
    nodes[altered]["run"] += " two"
    project.write("plan.yaml", {"nodes": nodes})
    assert (resume(project).status, project.has("deployed")) == (4, False)


@pytest.mark.parametrize("line, status", [(20, 0), (1, 4)])
def test_an_approval_outlasts_a_clean_merge_and_no_other_alteration(project, line, status):
    project.run(backlog(project, {"task": agent(edit(1, "A"), edit(1, "mine A"), verify=[ASK])}))
    project.fleetrun("approve", "task")
    project.write("f", edited(**{f"n{line}": "mine"}))
    assert (resume(project).status, "A" in project.read("f")) == (status, not status)


def test_tickets_that_share_a_changelog_take_two_rounds_of_approval(project):
    project.run(backlog(project, {name: held("echo $FLEETRUN_NODE >> f") for name in "abcd"}))
    for waiting, status in (("abcd", 4), ("bcd", 0)):
        assert [project.fleetrun("approve", name).status for name in waiting] == [0] * len(waiting)
        assert resume(project).status == status
    assert project.read("f") == TEXT + "a\nb\nc\nd\n"


def test_a_resolution_does_not_bring_in_a_rejected_one(project):
    project.run(backlog(project, {name: held("echo $FLEETRUN_NODE >> f") for name in "abc"}))
    for waiting in ("abc", "c"):
        assert [project.fleetrun("approve", name).status for name in waiting] == [0] * len(waiting)
        resume(project)
    project.fleetrun("reject", "b", "-m", "No.")
    assert "a change of 'b' that was not accepted" in resume(project).stderr
    project.fleetrun("approve", "c")
    result = resume(project)
    assert (result.statuses["b"], fate(result, "c"), project.read("f")) == (
        "waiting",
        "landed",
        TEXT + "a\nc\n",
    )


def test_only_an_open_question_can_be_answered(project):
    project.run({"nodes": {"task": {"run": "true", "verify": [ASK]}, "plain": {"run": "true"}}})
    assert [project.fleetrun("approve", name).status for name in ("plain", "nobody", "task", "task")] == [
        2,
        2,
        0,
        2,
    ]
    assert project.fleetrun("reject", "task", "-m", "No.").status == 2
    assert project.fleetrun("report", "--json").report["nodes"]["task"]["approval"]["status"] == "approved"


@pytest.mark.parametrize("who", ["agent", "check", "command"])
def test_nothing_that_a_run_starts_can_approve(project, backend, who):
    meeting = Meeting(project)
    tries = f"{FLEETRUN} approve -C {project.root} a; env -i setsid -w {FLEETRUN} approve -C {project.root} a"
    script = f"{meeting.wait_for('asked')}; set +e; {tries}; true"
    other = {
        "agent": agent(script),
        "check": agent("touch g", verify=[check(script)]),
        "command": shell(script),
    }
    project.write(
        "plan.yaml", backlog(project, {"a": held(edit(1, "A")), "b": other[who]}, backend, concurrency=2)
    )
    process = project.start("plan.yaml", "--json")
    await_questions(project, 1)
    (meeting.folder / "asked").touch()
    result = project.finish(process)
    assert (result.statuses, events(project, "approval_answered")) == ({"a": "waiting", "b": "passed"}, [])


def test_gc_keeps_a_waiting_run(project):
    waiting = project.run({"nodes": {"task": {"run": "true", "verify": [ASK]}}}).report["run"]
    project.run({"nodes": {"task": {"run": "true"}}})
    assert project.fleetrun("gc", "--keep", "0").stdout == "removed 1 run, kept 1\n"
    assert project.fleetrun("runs").stdout.split()[:2] == [waiting, "waiting"]


@pytest.mark.parametrize("keys", [{"verify": [ASK, ASK]}, {"verify": [ASK], "trials": 2}])
def test_an_approval_that_cannot_work_is_a_plan_error(project, keys):
    result = project.run_agent("true", **keys)
    assert (result.status, "`approval`" in result.stderr) == (2, True)


@contextmanager
def person(project, *arguments, **env):
    """Yields a function that reads the terminal as far as a text, types a line, and returns what it read."""
    master, slave = pty.openpty()
    process = subprocess.Popen(
        [FLEETRUN, *arguments],
        cwd=project.root,
        env={**project.env, "TERM": "xterm", **env},
        stdin=slave,
        stdout=slave,
        stderr=slave,
    )

    def talk(awaited, line=None):
        seen = b""
        while awaited.encode() not in seen:
            assert select.select([master], [], [], PATIENCE)[0], seen
            seen += os.read(master, 1)
        if line is not None:
            os.write(master, line.encode() + b"\n")
        return seen.decode()

    try:
        yield talk, process
    finally:
        process.kill()
        process.wait()
        os.close(master)
        os.close(slave)


def test_on_a_terminal_the_person_sees_the_diff_and_the_tests_and_is_asked(project):
    tap = check(r"printf '1..2\nok 1 one\nok 2 two\n'", name="suite")
    nodes = {"a": agent(edit(1, "A"), edit(1, "AA"), verify=[tap, ASK]), "b": held(edit(20, "B"), needs="a")}
    project.write("plan.yaml", backlog(project, nodes))
    with person(project, "plan.yaml") as (talk, process):
        assert (
            missing(talk("Approve a?", "what"), "-line 1", "+A", "`suite`: passed", "2 tests", "Is it right?")
            == []
        )
        talk("Type y, n or l.", "n")
        talk("Say why", "Twice, please.")
        assert "+AA" in talk("Approve a?", "y")
        talk("Approve b?", "l")
        talk("to go on")
        assert (process.wait(PATIENCE), project.read("f")) == (4, edited(n1="AA"))


def test_diff_prints_a_patch_of_a_node_or_of_the_run(project):
    result = project.run(backlog(project, {"a": held(edit(1, "A")), "b": agent("echo new > g")}))
    assert missing(project.fleetrun("diff").stdout, "+A\n", "+new\n") == []
    patch = project.fleetrun("diff", "a").stdout
    assert project.fleetrun("diff", result.report["archive"], "a").stdout == patch
    git(project, "apply", project.write("../a.patch", patch.encode()))
    assert project.read("f") == edited(n1="A")


def test_on_a_terminal_diff_has_gits_pager_and_colours_and_hides_nothing(project):
    project.run(backlog(project, {"task": agent(r"printf 'evil\033[2K\rfine\n' > g")}))
    git(project, "config", "core.pager", "sed s/^/paged:/; echo END")
    git(project, "config", "color.diff.new", "blue")
    with person(project, "diff") as (talk, _):
        assert "paged:\x1b[34m+evil<U+001B>[2K<U+000D>fine\x1b[m" in talk("END")


@pytest.mark.parametrize("run, path", [("./go", "go"), ("sh go.sh", "go.sh"), ("./go", "settings")])
def test_a_commands_approval_lapses_with_its_script_or_inputs(project, run, path):
    for name in ("go", "go.sh", "settings"):
        project.write(name, "#!/bin/sh\ntouch ran\n").chmod(0o755 if name == "go" else 0o644)
    inputs = {"inputs": [path]} if path == "settings" else {}
    assert (
        project.run({"nodes": {"task": {"run": run, "verify": [{"approval": "Go?"}], **inputs}}}).status == 4
    )
    project.fleetrun("approve", "task")
    (project.root / path).write_text("#!/bin/sh\ntouch ran altered\n")
    assert (project.fleetrun("resume").status, project.has("ran")) == (4, False)
    project.fleetrun("approve", "task")
    assert (project.fleetrun("resume").status, project.has("ran")) == (0, True)


def test_gc_keeps_approved_work_until_it_has_landed(project):
    project.run(backlog(project, {"task": agent(edit(1, "A"), verify=[{"approval": "Good?"}])}))
    project.fleetrun("approve", "task")
    assert "removed 0" in project.fleetrun("gc", "--keep", "0").stdout
    assert (project.fleetrun("resume").status, project.read("f")) == (0, edited(n1="A"))
    assert "removed 1" in project.fleetrun("gc", "--keep", "0").stdout


def test_a_resolution_waits_for_the_one_that_it_was_made_on(project):
    nodes = {name: agent(f"echo {name} >> f", verify=[{"approval": "Good?"}]) for name in "abc"}
    project.run(backlog(project, nodes))
    for answered, status in (("abc", 4), ("c", 4), ("b", 0)):
        for name in answered:
            project.fleetrun("approve", name)
        result = project.fleetrun("resume", "--json")
        assert result.status == status, result.stderr
    assert (attempts(result), project.read("f").split()[-3:]) == ({"a": 1, "b": 2, "c": 2}, list("abc"))


def test_a_check_that_the_user_breaks_after_the_approval_is_not_flaky(project):
    verify = [{"run": "test ! -e bad"}, {"approval": "Good?"}]
    project.run(backlog(project, {"task": agent(edit(1, "A"), verify=verify)}))
    project.fleetrun("approve", "task")
    project.write("bad", "")
    result = project.fleetrun("resume", "--json")
    assert (result.error(), "flaky" in result.stderr) == ("CONFLICT", False)


def test_a_commands_approval_lapses_if_the_branch_that_it_needs_is_moved(project):
    nodes = {
        "a": agent(edit(1, "A"), branch="fix"),
        "task": {"run": "true", "needs": "a", "verify": [{"approval": "Go?"}]},
    }
    project.run(backlog(project, nodes, land="branches"))
    project.fleetrun("approve", "task")
    git(project, "branch", "-f", "fix", "HEAD")
    assert resume(project).status == 4


def test_what_is_typed_ahead_approves_nothing(project):
    nodes = {"a": held(edit(1, "A")), "deploy": {"needs": "a", "run": "touch deployed", "verify": [ASK]}}
    project.write("plan.yaml", backlog(project, nodes))
    with person(project, "plan.yaml") as (talk, process):
        talk("Approve a?", "y\ny")
        talk("Approve deploy?", "l")
        talk("to go on")
        assert (process.wait(PATIENCE), project.has("deployed")) == (4, False)
