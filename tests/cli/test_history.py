"""`runs`, `show`, `logs`, `report` and `gc`: what can be done with stored runs."""

import json
import os
import shutil
import time

import pytest

from support import HOLD, await_file, eventually, missing, say, shell, start_until_held


def listed(project, *arguments):
    runs = json.loads(project.fleetrun("runs", "--json", *arguments).stdout)
    return [(run["run"], run["status"]) for run in runs]


def make_runs(project, count):
    """Their ids, newest first."""
    return [project.run_node(run="true").report["run"] for _ in range(count)][::-1]


def remaining(project):
    return [run for run, _ in listed(project)]


def start_held(project):
    project.write("plan.yaml", {"nodes": {"held": shell(HOLD)}})
    return start_until_held(project, "plan.yaml", log="held.1.stderr")


@pytest.fixture
def repaired(project):
    """A run in which `task` passes at its second attempt, `broken` fails and `after` is skipped."""
    attempts = [[f"echo {word} > state", say(f"said {word}"), "echo noise >&2"] for word in ("bad", "good")]
    check = {"name": "state is good", "run": ["sh", "-c", "echo saw $(cat state); grep -qx good state"]}
    plan = project.agent_plan(*attempts, verify=[check], repair=2)
    plan["nodes"].update(broken=shell("echo cracked; exit 7"), after={"run": "true", "needs": ["broken"]})
    result = project.run(plan, "--junit", "first.xml")
    assert result.statuses == {"task": "passed", "broken": "failed", "after": "skipped"}
    return result


@pytest.mark.parametrize("command", ["resume", "cancel", "show", "logs", "report"])
def test_absent_run_is_a_usage_error(project, command):
    result = project.fleetrun(command)
    assert result.status == 2 and "no runs" in result.stderr
    make_runs(project, 1)
    result = project.fleetrun(command, "19990101-000000")
    assert result.status == 2 and "19990101-000000" in result.stderr


def test_runs_are_listed_newest_first(project):
    assert listed(project) == []
    passed, failed = [project.run_node(run=run).report["run"] for run in ("true", "false")]
    assert listed(project) == [(failed, "failed"), (passed, "passed")]
    assert listed(project, "-n1") == [(failed, "failed")]
    lines = project.fleetrun("runs").stdout.splitlines()
    assert [tuple(line.split()[:2]) for line in lines] == listed(project)


def test_runs_tells_a_live_run_from_a_killed_one(project):
    with start_held(project) as process:
        live = listed(project)
        process.kill()
    assert [status for _, status in live + listed(project)] == ["running", "interrupted"]


def test_show_a_run_and_a_node(project, repaired):
    run, node = project.fleetrun("show"), project.fleetrun("show", "task")
    assert (run.status, node.status) == (0, 0)
    assert not missing(run.stdout, "task", "broken", "after")
    assert not missing(node.stdout, "state is good", "said good")
    assert "cracked" not in node.stdout
    without_paths = node.stdout.partition("patch of attempt 1")[0]
    assert project.fleetrun("show", repaired.report["archive"], "task").stdout == without_paths


def test_misspelt_node_gets_a_suggestion(project, repaired):
    result = project.fleetrun("show", "brokn")
    assert result.status == 2 and "did you mean 'broken'" in result.stderr


def test_logs_by_node_attempt_and_check(project, repaired):
    latest = project.fleetrun("logs", "task")
    assert (latest.status, latest.stdout, latest.stderr) == (0, "said good\n", "noise\n")
    assert project.fleetrun("logs", repaired.report["run"], "task", "--attempt", "1").stdout == "said bad\n"
    checks = project.fleetrun("logs", "task", "--attempt", "1", "--checks").stdout
    assert not missing(checks, "said bad", "saw bad") and "good" not in checks
    assert not missing(project.fleetrun("logs").stdout, "==> task", "said good", "==> broken", "cracked")
    absent = project.fleetrun("logs", "task", "--attempt", "3")
    assert absent.status == 2 and "no attempt 3" in absent.stderr


@pytest.mark.parametrize("command", ["gc --keep 0", "resume", "cancel", "runs", "show", "logs", "doctor"])
def test_a_mistyped_folder_does_not_stand_for_the_project_around_it(project, command):
    project.run({"nodes": {"task": {"run": "false"}}})
    result = project.fleetrun(*command.split(), "-C", "mistyped")
    assert result.status == 2 and "no folder 'mistyped'" in result.stderr
    assert project.fleetrun("show").status == 0


def test_follow_takes_in_the_nodes_that_a_run_gains(project):
    cells = {"needs": ["list"], "matrix": {"v": "${{ needs.list.json }}"}, "run": "echo cell ${{ matrix.v }}"}
    nodes = {"list": shell(f"echo early >&2; {await_file('go')}; echo [1,2,3]"), "cell": cells}
    project.write("plan.yaml", {"nodes": nodes})
    run = project.start("plan.yaml")
    assert eventually(lambda: "early" in project.fleetrun("logs").stderr)
    follower = project.start("logs", "--follow")
    assert any(b"early" in line for line in follower.stderr)
    project.write("go", "")
    assert not missing(project.finish(follower).stdout, "cell 1", "cell 2", "cell 3")
    assert project.finish(run).status == 0


def test_follow_prints_as_the_node_does_and_ends_with_it(project):
    project.write("plan.yaml", {"nodes": {"task": shell(f"echo early; {await_file('go')} && echo late")}})
    run = project.start("plan.yaml")
    assert eventually(lambda: project.fleetrun("logs", "task").stdout)
    follower = project.start("logs", "--follow", "task")
    early = os.read(follower.stdout.fileno(), 100)
    project.write("go", "")
    followed = project.finish(follower)
    assert (project.finish(run).status, followed.status) == (0, 0)
    assert (early, followed.stdout) == (b"early\n", "late\n")


def test_follow_ends_when_the_run_is_killed(project):
    with start_held(project) as process:
        assert eventually(lambda: "holding" in project.fleetrun("logs", "held").stderr)
        follower = project.start("logs", "--follow", "held")
        early = os.read(follower.stderr.fileno(), 100)
        process.kill()
    followed = project.finish(follower)
    assert (early, followed.status, followed.stopped_early) == (b"holding\n", 0, True)


@pytest.mark.parametrize("source", ["run", "archive"])
def test_report_gives_the_same_bytes_again(project, repaired, source):
    name = repaired.report["run"]
    if source == "archive":
        name = shutil.copy(project.root / repaired.report["archive"], project.root / "kept.tar.zst")
        shutil.rmtree(project.root / ".fleetrun")
    again = project.fleetrun("report", name, "--json", "--junit", "again.xml")
    assert (again.status, again.stdout) == (0, repaired.stdout)
    assert project.read("again.xml") == project.read("first.xml")


def test_report_of_a_resumed_run(project, repaired):
    resumed = project.fleetrun("resume", "--json")
    for name in (resumed.report["run"], resumed.report["archive"]):
        assert project.fleetrun("report", name, "--json").stdout == resumed.stdout != repaired.stdout


def test_gc_keeps_the_newest(project):
    runs = make_runs(project, 3)
    assert project.fleetrun("gc").status == 0
    dry = project.fleetrun("gc", "--keep", "1", "--dry-run").stdout
    assert missing(dry, *runs) == runs[:1] and remaining(project) == runs
    assert project.fleetrun("gc", "--keep", "1").status == 0
    assert sorted(os.listdir(project.root / ".fleetrun/runs")) == [runs[0], runs[0] + ".tar.zst"]


def test_gc_by_age(project):
    young, old = make_runs(project, 2)
    for path in project.root.glob(f".fleetrun/runs/{old}*"):
        os.utime(path, (time.time() - 40 * 86400,) * 2)
    assert project.fleetrun("gc", "--older-than", "30d").status == 0
    assert remaining(project) == [young]


def test_gc_spares_a_live_run(project):
    make_runs(project, 1)
    process = start_held(project)
    swept = project.fleetrun("gc", "--keep", "0")
    process.terminate()
    live = project.finish(process)
    assert (swept.status, remaining(project)) == (0, [live.report["run"]])
    assert "deleted" not in live.stderr


@pytest.mark.parametrize("option", ["--keep=-1", "--keep=few", "--older-than=soon"])
def test_gc_removes_nothing_on_a_bad_option(project, option):
    runs = make_runs(project, 1)
    assert (project.fleetrun("gc", option).status, remaining(project)) == (2, runs)
