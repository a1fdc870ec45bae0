"""Journals and archives of earlier releases still open. Newer or damaged ones are refused with the cause."""

import io
import json
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing

import pytest

from support import REPOSITORY, Archive, missing

SAMPLE = REPOSITORY / "tests/fixtures/format-1"
EXPECTED = json.loads((SAMPLE / "report.json").read_text())


def known_part(found, expected):
    """`found` without the fields that `expected` lacks, for a later release may add some."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: known_part(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return [known_part(*pair) for pair in zip(found, expected)]
    return found


@pytest.fixture
def journal(project):
    """The sample run, stored in the project."""
    folder = project.root / ".fleetrun/runs" / EXPECTED["run"]
    folder.mkdir(parents=True)
    (folder / "resolved.json").write_bytes(Archive(SAMPLE / "run.tar.zst").files["resolved.json"])
    return shutil.copyfile(SAMPLE / "journal.db", folder / "journal.db")


def assert_is_the_sample(result):
    assert result.status == 0
    assert list(result.nodes) == list(EXPECTED["nodes"])
    assert known_part(result.report, EXPECTED) == EXPECTED


def test_sample_journal_gives_its_report(project, journal):
    assert_is_the_sample(project.fleetrun("report", "--json"))


def test_sample_archive_gives_its_report(project):
    assert_is_the_sample(project.fleetrun("report", SAMPLE / "run.tar.zst", "--json"))


def test_sample_run_resumes_without_redoing_what_passed(project, journal):
    shutil.copytree(SAMPLE / "project", project.root, dirs_exist_ok=True)
    result = project.fleetrun("resume", "--json")
    assert result.statuses == {name: node["status"] for name, node in EXPECTED["nodes"].items()}
    for name in ("prepare", "mend", "flaky"):
        assert known_part(result.nodes[name], EXPECTED["nodes"][name]) == EXPECTED["nodes"][name]


@pytest.mark.parametrize("command", ["resume", "show", "logs", "report"])
def test_newer_journal_is_refused_and_left_alone(project, journal, command):
    with closing(sqlite3.connect(journal)) as opened:
        opened.execute("PRAGMA user_version = 99")
    before = journal.read_bytes()
    result = project.fleetrun(command)
    assert result.status == 3 and not missing(result.stderr, "format 99", "newer", "upgrade")
    assert journal.read_bytes() == before
    assert "unreadable" in project.fleetrun("runs").stdout


def report_of_repacked(project, changes):
    """Reports on the sample archive with some members replaced, or left out where given None."""
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as packed:
        for name, content in {**Archive(SAMPLE / "run.tar.zst").files, **changes}.items():
            if content is not None:
                member = tarfile.TarInfo(name)
                member.size = len(content)
                packed.addfile(member, io.BytesIO(content))
    zstd = subprocess.run(["zstd", "-c"], input=tar.getvalue(), capture_output=True, check=True)
    project.write("other.tar.zst", zstd.stdout)
    return project.fleetrun("report", "other.tar.zst", "--json")


def test_archive_may_be_repacked(project):
    assert_is_the_sample(report_of_repacked(project, {}))


def test_newer_archive_is_refused_as_newer_not_as_damaged(project):
    changes = {"manifest.json": b'{"format": 99}', "events.jsonl": b'{"type": "unheard_of"}\n'}
    result = report_of_repacked(project, changes)
    assert result.status == 3 and not missing(result.stderr, "other.tar.zst", "format 99", "newer", "upgrade")
    assert "damaged" not in result.stderr


@pytest.mark.parametrize("content", [b"{}\n", None], ids=["changed", "missing"])
@pytest.mark.parametrize("member", ["events.jsonl", "manifest.json", "logs/mend.1.stdout"])
def test_damaged_member_is_named(project, member, content):
    result = report_of_repacked(project, {member: content})
    assert (result.status, result.stdout) == (3, "")
    assert not missing(result.stderr, "other.tar.zst", "damaged", member)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_archive_cut_short_is_named(project, share):
    whole = (SAMPLE / "run.tar.zst").read_bytes()
    project.write("cut.tar.zst", whole[:int(len(whole) * share)])
    result = project.fleetrun("report", "cut.tar.zst", "--json")
    assert (result.status, result.stdout) == (3, "")
    assert not missing(result.stderr, "cut.tar.zst", "damaged")
