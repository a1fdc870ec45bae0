"""Each run leaves one ordinary .tar.zst, and its events in the journal."""

import hashlib
import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support import Archive, answer, call, missing, shell

TRIVIAL = {"nodes": {"task": {"run": "true"}}}


@pytest.fixture
def result(project):
    """A run with a fleet file, a command and a repaired agent."""
    agent = project.stand_in([call("read", path="widget.c"), answer("wrong")], [answer("right")])
    project.write("fleet.yaml", "# the fleet, as written\n" + json.dumps({"agents": {"coder": agent}}))
    return project.run("""
        # the plan, as written
        fleet: fleet.yaml
        params: {part: widget}
        nodes:
          survey: {run: "printf 'to-%s\\\\n' stdout; printf 'to-%s\\\\n' stderr >&2", shell: true}
          task:
            needs: [survey]
            agent: coder
            prompt: Mend the ${{ params.part }}.
            verify:
              - matches: right
              - run: printf 'from-%s' check
            repair: 2
    """, "-p", "part=sprocket")


def test_manifest_sums_every_other_file(result):
    archive = result.archive
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in archive.files.items()}
    del sums["manifest.json"]
    assert archive.manifest["format"] == 1
    assert archive.manifest["files"] == sums


def test_members_unpack_inside_their_folder(result):
    names = [member.name for member in result.archive.members]
    assert len(names) == len(set(names))
    assert [name for name in names if name.startswith("/") or ".." in name.split("/")] == []
    assert all(member.isreg() or member.isdir() for member in result.archive.members)


def test_plan_and_fleet_are_kept_as_written_and_as_resolved(project, result):
    files = result.archive.files
    assert project.read("plan.yaml").encode() in files.values()
    assert project.read("fleet.yaml").encode() in files.values()
    resolved = b"".join(data for name, data in files.items() if "resolved" in name)
    assert b"sprocket" in resolved and b"stand-in-1.sh" in resolved


def test_report_is_the_one_that_was_printed(result):
    assert result.archive.files["report.json"].decode() == result.stdout


def test_prompt_of_each_attempt_is_kept(result):
    first, second = result.archive.under("prompts")
    assert b"Mend the sprocket." in first and b"wrong" not in first
    assert b"Mend the sprocket." in second and b"wrong" in second


def test_logs_hold_what_commands_agents_and_checks_printed(result):
    logs = b"".join(result.archive.under("logs"))
    assert missing(logs, b"to-stdout", b"to-stderr", b"widget.c", b"from-check") == []


def test_events_are_numbered_without_gaps_and_tell_the_story_in_order(result):
    events = result.archive.events
    assert [event["seq"] for event in events] == list(range(events[0]["seq"], events[0]["seq"] + len(events)))
    steps = [(event["attempt"], event["type"]) for event in events
             if event["type"] in ("tool_call", "tool_result", "answer")]
    assert steps == [(1, "tool_call"), (1, "tool_result"), (1, "answer"), (2, "answer")]


def test_logs_keep_bytes_as_they_were_printed(project):
    project.write("bytes", bytes(range(256)))
    assert bytes(range(256)) in project.run_node(run="cat bytes").archive.under("logs")


def test_a_draft_that_a_kill_left_is_not_archived(project):
    project.run_agent("false")
    (prompts,) = project.root.glob(".fleetrun/runs/*/prompts")
    (prompts / "0123.fleetrun-draft").write_text("half a pro")
    result = project.fleetrun("resume", "--json")
    assert sorted(name for name in result.archive.files if name.startswith("prompts/")) == [
        "prompts/task.1.md", "prompts/task.2.md"]


def test_each_run_has_an_archive_of_its_own(project):
    reports = [project.run({"nodes": {"task": shell(script)}}).report for script in ("true", "false", "true")]
    found = {str(path.relative_to(project.root)) for path in project.root.glob(".fleetrun/runs/*.tar.zst")}
    assert found == {report["archive"] for report in reports}
    assert len(found) == 3


def test_archive_option_chooses_the_place(project):
    result = project.run(TRIVIAL, "--archive", "kept.tar.zst")
    assert json.loads(Archive(project.root / "kept.tar.zst").files["report.json"]) == result.report


def test_journal_is_a_sound_database(project):
    project.run(TRIVIAL)
    [journal] = project.root.glob(".fleetrun/**/journal.db")
    with closing(sqlite3.connect(journal)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


def test_state_lives_at_the_root_of_the_repository_and_ignores_itself(project):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=project.root, env=project.env, text=True)

    git("init", "--quiet", "--initial-branch=main")
    project.write("ci/plan.yaml", TRIVIAL)
    assert project.fleetrun("plan.yaml", cwd="ci").status == 0
    assert project.has(".fleetrun/runs") and not project.has("ci/.fleetrun")
    assert git("status", "--porcelain", "--untracked-files=all") == "?? ci/plan.yaml\n"
