"""Faults around a run: neighbours, a full or read-only disk, a damaged journal, lost readers, kills."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support import FLEETRUN, HANG, await_file, eventually, say, shell

HELLO = {"nodes": {"task": {"run": "echo hello"}}}
FLOOD = {"nodes": {"task": shell("head -c 20M /dev/zero"), "next": {"run": "touch began", "needs": ["task"]}}}
MANY = {"nodes": {f"node-{i}-{'x' * 60}": {"run": "seq 100"} for i in range(300)}}


def from_script(project, script, *wrapper):
    """Runs a bash script in the project, with fleetrun as $0."""
    command = [*wrapper, "bash", "-c", script, FLEETRUN]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return project.finish(subprocess.Popen(command, cwd=project.root, env=project.env, **streams))


def on_tmpfs(project, options, script):
    """Runs the script with a private file system as .fleetrun."""
    (project.root / ".fleetrun").mkdir()
    mount = f"mount -t tmpfs -o {options} none .fleetrun"
    if from_script(project, f"unshare -Urm {mount}").status:
        pytest.skip("mounting in a user namespace is not allowed")
    return from_script(project, f"{mount} && {{ {script}; }}", "unshare", "-Urm")


def stored_reports(project):
    return [json.loads(path.read_text()) for path in project.root.glob(".fleetrun/runs/*/report.json")]


def test_two_runs_at_once(project):
    for own, other in ("ab", "ba"):
        script = f"touch {own}; {await_file(other)}; echo {own}"
        project.write(f"{own}.yaml", {"nodes": {"task": shell(script)}})
    first, second = map(project.finish, [project.start(f"{name}.yaml", "--json") for name in "ab"])
    assert (first.output(), second.output()) == ("a", "b")
    assert (first.archive.under("logs"), second.archive.under("logs")) == ([b"a\n"], [b"b\n"])


def test_node_that_runs_fleetrun(project):
    project.write("inner.yaml", HELLO)
    result = project.run_node(run=[str(FLEETRUN), "inner.yaml", "--json"])
    inner = json.loads(result.output())
    assert inner["nodes"]["task"]["output"] == "hello" and inner["run"] != result.report["run"]


def test_cancel_reaches_the_nodes_of_a_nested_run(project):
    project.write("inner.yaml", {"nodes": {"task": shell(f"setsid {HANG} & touch began; {HANG}")}})
    project.write("plan.yaml", {"nodes": {"task": {"run": [str(FLEETRUN), "inner.yaml"]}}})
    process = project.start("plan.yaml")
    assert eventually(lambda: project.has("began"))
    process.terminate()
    assert (project.finish(process).status, project.processes()) == (143, [])
    assert [report["status"] for report in stored_reports(project)] == ["cancelled"] * 2


@pytest.mark.parametrize("plan, kib", [(FLOOD, 2048), (MANY, 128), (HELLO, 0)], ids=["log", "db", "start"])
def test_limit_on_file_size(project, plan, kib):
    project.write("plan.yaml", plan)
    result = from_script(project, f'ulimit -f {kib}; exec "$0" plan.yaml')
    assert result.status == 3 and "File too large" in result.stderr, result
    assert (project.has("began"), project.processes()) == (False, [])
    assert project.run(HELLO).output() == "hello"


def test_disk_filled_by_a_log(project):
    project.write("plan.yaml", FLOOD)
    project.write("next.yaml", HELLO)
    result = on_tmpfs(project, "size=4m", '"$0" plan.yaml >&2; echo $? >status; "$0" next.yaml --json')
    assert project.read("status") == "3\n" and "No space left" in result.stderr, result
    assert (project.has("began"), result.output()) == (False, "hello")


def test_disk_filled_by_another(project):
    project.write("plan.yaml", {"nodes": {"task": shell("cat /dev/zero >.fleetrun/junk 2>&- || true")}})
    project.write("next.yaml", HELLO)
    script = '"$0" plan.yaml >&2; echo $? >status; rm .fleetrun/junk; "$0" next.yaml --json'
    result = on_tmpfs(project, "size=4m", script)
    assert project.read("status") == "3\n", result
    assert "No space left" in result.stderr or "disk is full" in result.stderr, result
    assert result.output() == "hello"


def test_read_only_file_system(project):
    project.write("plan.yaml", {"nodes": {"task": {"run": "touch began"}}})
    result = on_tmpfs(project, "ro", '"$0" plan.yaml')
    assert (result.status, project.has("began")) == (3, False) and "Read-only" in result.stderr, result
    assert project.run(HELLO).output() == "hello"


def test_read_only_folder(project):
    project.write("plan.yaml", HELLO)
    unprivileged = "unshare -U" if os.geteuid() == 0 else ""
    if from_script(project, f"{unprivileged} true").status:
        pytest.skip("root may write anywhere, and user namespaces are not allowed")
    project.root.chmod(0o555)
    result = from_script(project, f'exec {unprivileged} "$0" plan.yaml')
    project.root.chmod(0o755)
    assert result.status == 3 and "Permission denied" in result.stderr, result
    assert project.run(HELLO).output() == "hello"


def by_sql(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as journal, journal:
            journal.execute(statement)

    return damage


DAMAGE = {
    "overwritten": lambda path: path.write_bytes(b"no database " * 1000),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "torn event": by_sql("UPDATE events SET json = '{\"ty' WHERE seq = 3"),
    "lost event": by_sql("DELETE FROM events WHERE seq = 3"),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_journal(project, damage):
    run = project.run(HELLO).report["run"]
    damage(project.root / f".fleetrun/runs/{run}/journal.db")
    for arguments in (["show", run], ["report", run], ["logs", run, "task"], ["resume", run]):
        result = project.fleetrun(*arguments)
        assert result.status == 3 and "journal" in result.stderr, (arguments, result)
    assert project.run(HELLO).output() == "hello"


@pytest.mark.parametrize("statement", ["DELETE FROM events", "UPDATE events SET json = '{'"])
@pytest.mark.parametrize("reader", [{"use": {"run": ["touch", "began"], "needs": ["long", "damage"],
                                             "env": {"TEXT": "${{ needs.long.output }}"}}}, {}],
                         ids=["node", "report"])
def test_long_output_that_cannot_be_read_back_is_a_fault(project, statement, reader):
    project.write("damage.py", "import glob, sqlite3, sys\n"
                               "with sqlite3.connect(glob.glob('.fleetrun/runs/*/journal.db')[0]) as db:\n"
                               "    db.execute(sys.argv[1] + \" WHERE type = 'work_finished'\")\n")
    damage = {"run": [sys.executable, "damage.py", statement], "needs": ["long"]}
    project.write("plan.yaml", {"nodes": {"long": {"run": "seq 2000"}, "damage": damage, **reader}})
    result = project.fleetrun("plan.yaml")
    assert result.status == 3 and "is damaged at event" in result.stderr, result
    assert not (project.root / "began").exists()
    assert not list(project.root.glob(".fleetrun/runs/*.tar.zst"))


@pytest.mark.parametrize("ending", ["| head -n 1", "2>&1 | true", ">&-", "<&- >&- 2>&-", "--json | true"])
def test_closed_stdout_does_not_harm_the_run(project, ending):
    nodes = {"first": {"run": "sleep 0.1"}, "task": {"run": "echo hi", "needs": ["first"]}}
    project.write("plan.yaml", {"nodes": nodes})
    from_script(project, f'"$0" plan.yaml {ending}')
    report = project.fleetrun("report", "--json")
    assert (report.report["status"], report.output()) == ("passed", "hi")
    assert report.archive.under("logs") == [b"hi\n"]


def test_stdout_that_nobody_reads_does_not_hold_up_the_run(project):
    project.write("plan.yaml", MANY)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pipesize": 4096}
    process = subprocess.Popen([FLEETRUN, "plan.yaml"], cwd=project.root, env=project.env, **streams)
    archived = eventually(lambda: list(project.root.glob(".fleetrun/runs/*.tar.zst")))
    result = project.finish(process)
    assert (archived, result.status) == (True, 0) and len(result.stdout) > 4096


def test_limit_of_256_open_files(project):
    script = "echo $API_TOKEN; echo $API_TOKEN >&2; sleep 0.2"
    nodes = {f"n{i}": shell(script) for i in range(150)}
    project.write("plan.yaml", {"nodes": nodes})
    result = from_script(project, 'ulimit -n 256; API_TOKEN=hunter2-long exec "$0" plan.yaml -j 150 --json')
    assert [result.output(name) for name in nodes] == ["***"] * 150


def test_sigkill_leaves_no_process_and_the_next_run_works(project):
    steps = ["trap '' TERM", f"(setsid {HANG} &)", say("ready"), HANG]
    project.write("plan.yaml", project.agent_plan(steps))
    with project.start("plan.yaml") as process:
        began = eventually(lambda: list(project.root.glob(".fleetrun/runs/*/logs/*.stdout")))
        process.kill()
    assert began and eventually(lambda: not project.processes())
    assert project.run(HELLO).output() == "hello"


def test_machines_that_may_share_a_home_keep_their_views_apart(project):
    """ramfs stands in for a network's file system: fleetrun does not know it to be local."""
    mount = 'mount -t ramfs none "$HOME"'
    if from_script(project, f"unshare -Urm {mount}").status:
        pytest.skip("no user namespaces")
    project.write("plan.yaml", {"nodes": {"task": {"run": "touch a", "writes": ["a"]}}})
    script = f'{mount} && for host in one two; do hostname $host && "$0" -q plan.yaml >&2 || exit; done'
    result = from_script(project, script + '; ls "$HOME/.local/state/fleetrun"', "unshare", "-Urmu")
    assert (result.status, result.stdout.split(), project.has("a")) == (0, ["one", "two"], True), result
