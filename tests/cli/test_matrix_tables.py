"""A matrix reads CSV and TSV as spreadsheets save them, and says where a table is faulty."""

import csv
import io
import json
import random

import pytest

from support import FRESH, RELEASED, missing, shell
from test_matrix import echo, outputs

TABLE = 'id,goal,Due date\nt1,oil the hinge,1.50\n007,"naïve, ""x""; $(touch ran)\nmore",\n'
SEMICOLONS = 'id;goal;Due date\nt1;oil the hinge;1.50\n007;"naïve, ""x""; $(touch ran)\nmore";\n'
TABS = 'id\tgoal\tDue date\nt1\toil the hinge\t1.50\n007\t"naïve, ""x""; $(touch ran)\nmore"\t\n'
ROWS = [
    {"id": "t1", "goal": "oil the hinge", "Due date": "1.50"},
    {"id": "007", "goal": 'naïve, "x"; $(touch ran)\nmore', "Due date": ""},
]


def run_table(project, name, content, text="${{ matrix.t }}"):
    project.write(name, content.encode() if isinstance(content, str) else content)
    return project.run_node(**echo(text, matrix={"t": {"file": name}}))


def rows_of(project, name, content):
    return [json.loads(row) for row in outputs(run_table(project, name, content)).values()]


SAVED = {
    "plain.csv": TABLE,
    "CAPITALS.CSV": TABLE,
    "bom.csv": TABLE.encode("utf-8-sig"),
    "crlf.csv": TABLE.replace("\n", "\r\n"),
    "cr.csv": TABLE.replace("\n", "\r"),
    "no-last-newline.csv": TABLE.rstrip(),
    "semicolons.csv": SEMICOLONS,
    "tabs.csv": TABS,
    "tabs.tsv": TABS,
    "commas.tsv": TABLE,
    "unicode.tsv": TABS.replace("\n", "\r\n").encode("utf-16"),
    "sep.csv": "sep=;\r\n" + SEMICOLONS,
    "sep-saved-again.csv": '"sep=;";;\n' + SEMICOLONS,
    "sep-bar.csv": "sep=|\n" + TABS.replace("\t", "|"),
    "empty-rows.csv": "\n;;\n" + SEMICOLONS.replace("\n007", "\n\n;;\n  \n007") + ";;\n\n",
    "empty-columns.csv": TABLE.replace("date\n", "date,,\n").replace("50\n", "50,,\n"),
    "margin.csv": "," + TABLE.replace("\nt1", "\n,t1").replace("\n007", "\n,007"),
    "padded.csv": TABLE.replace("id,goal,", 'id , " goal ", ').replace("t1,", "t1, "),
}


@pytest.mark.parametrize("name", SAVED)
def test_table_as_it_was_saved(project, name):
    assert rows_of(project, name, SAVED[name]) == ROWS


@pytest.mark.parametrize("name", ["id", "ID", "Id"])
def test_rows_are_named_by_id_and_a_column_may_have_spaces(project, name):
    result = run_table(project, "t.csv", name + TABLE[2:], "${{ matrix.t['Due date'] || 'none' }}")
    assert outputs(result) == {"t1": "1.50", "007": "none"}


CORNERS = {
    "one.csv": ("goal\nmend; test\nship\n", [{"goal": "mend; test"}, {"goal": "ship"}]),
    "one.tsv": ("goal\na, b\nc, d\n", [{"goal": "a, b"}, {"goal": "c, d"}]),
    "inches.tsv": ('a\tb\n5" nail\tsay "hi"\n', [{"a": '5" nail', "b": 'say "hi"'}]),
    "first-empty.tsv": ("a\tb\tc\n\t\tx\n", [{"a": "", "b": "", "c": "x"}]),
    "comma-in-header.csv": ("a;b, c\n1;2\n", [{"a": "1", "b, c": "2"}]),
    "decimal-commas.csv": ("a;b\n1,5;2,5\n", [{"a": "1,5", "b": "2,5"}]),
    "not-typed.csv": ("a,b,c\nnull,true,1e3\n", [{"a": "null", "b": "true", "c": "1e3"}]),
}


@pytest.mark.parametrize("name", CORNERS)
def test_corner(project, name):
    assert rows_of(project, name, CORNERS[name][0]) == CORNERS[name][1]


@pytest.mark.parametrize("separator", ",;\t")
def test_what_another_library_writes_is_read_back(project, separator):
    chance = random.Random(1)
    rows = [{name: "<" + "".join(chance.choices(',;\t\n" é', k=6)) + ">" for name in "abc"}
            for _ in range(40)]
    written = io.StringIO()
    writer = csv.DictWriter(written, "abc", delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    assert rows_of(project, "t.csv", written.getvalue()) == rows


FAULTS = {
    "title": ("Tasks\n" + TABLE, 1, "title above the header"),
    "padded title": ("\nTasks;;\n;;\n" + SEMICOLONS, 2, "title above the header"),
    "centred title": (",Tasks,\n" + TABLE, 1, "title above the header"),
    "title over semicolons": ("Tasks\nfor May\n\n" + SEMICOLONS, 1, "title above the header"),
    "title with a comma": ("Tasks, May\n" + SEMICOLONS, 1, "title above the header"),
    "title of two cells": ("Tasks,May,\n" + TABLE, 1, "if this line is a title"),
    "column twice": ("sep=,\na,b,a\n1,2,3\n", 2, "'a' twice"),
    "column with no name": ("a,,c\n1,2,3\n", 1, "column 2"),
    "last column with no name": ("a,b,\n1,2,3\n", 1, "column 3"),
    "short row": (TABLE + "\nt3,x\n", 6, "2 values, but the header has 3"),
    "long row": (SEMICOLONS + "t3;x;y;z\n", 5, "4 values, but the header has 3"),
    "unclosed quote": ('a,b\n1,"oops\n2,fine\n', 2, "quote is not closed"),
    "quote closed by a later row": ('a,b\n1,"oops\n2,"fine"\n', 2, "quote is not closed"),
    "unclosed quote among semicolons": ('a;b\n1;2\n3;"oops\n', 3, "quote is not closed"),
    "two separators fit": ("a;b, c\n1;2,5\n", 1, "sep="),
    "legacy encoding": ("a,b\n1,é\n".encode("cp1252"), 2, "UTF-8"),
    "too many rows": ("a,b\n" + "1,2\n" * 100_001, 100_002, "100000 rows"),
    "too large": ("a" * 100_000 + "\n" + "1\n" * 1000, 1, "64 MiB"),
}


@pytest.mark.parametrize("content, line, words", FAULTS.values(), ids=FAULTS)
def test_fault_is_named_with_its_line(project, content, line, words):
    result = run_table(project, "t.csv", content)
    assert result.status == 2 and missing(result.stderr, f"t.csv:{line}:", words) == [], result


@pytest.mark.parametrize("content", ["", "a,b\n", "a,b\n,\n"])
def test_table_with_no_rows_is_refused(project, content):
    result = run_table(project, "t.csv", content)
    assert result.status == 2 and "is empty" in result.stderr


def test_unknown_column_brings_the_list(project):
    result = run_table(project, "t.csv", TABLE, "${{ matrix.t.deadline }}")
    assert result.status == 2 and "'id', 'goal', 'Due date'" in result.stderr


def test_resume_redoes_the_rows_that_failed_or_changed(project):
    project.write("t.csv", b"id,goal\nkept,a\nfailed,b\nchanged,c\n")
    script = FRESH + '; test ${{ matrix.t.goal }} != b || test -n "$RELEASED"'
    first = project.run_node(**shell(script, matrix={"t": {"file": "t.csv"}}))
    assert first.statuses["task[failed]"] == "failed"
    project.write("t.csv", b"id;goal\nnew;e\nkept;a\nfailed;b\nchanged;d\n")
    second = outputs(project.fleetrun("resume", "--json", env=RELEASED))
    assert set(second) == {"new", "kept", "failed", "changed"}
    assert second["kept"] == first.output("task[kept]") and second["changed"] != first.output("task[changed]")


def test_recheck_reads_the_table_from_the_archive(project):
    table = project.write("t.csv", SEMICOLONS.encode("utf-16"))
    first = project.run_agent(["touch made"], matrix={"t": {"file": "t.csv"}},
                              verify=[{"run": "test ${{ matrix.t.id }} = t1"}])
    assert first.statuses == {"task[t1]": "passed", "task[007]": "failed"}
    table.unlink()
    again = project.fleetrun("replay", first.report["archive"], "--recheck", "--json")
    assert again.statuses == first.statuses
