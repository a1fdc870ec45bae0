"""The ways in which a valid plan may be written down."""

import pytest

PLAN = """\
nodes:
  task:
    shell: true
    run: |
      echo naïve
      echo 完了
"""

ENCODINGS = {
    "UTF-8": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16LE": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_encoding_does_not_change_what_runs(project, encode):
    assert project.run(encode(PLAN)).output() == "naïve\n完了"


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_plan_is_archived_in_the_bytes_that_were_written(project, encode):
    assert encode(PLAN) in project.run(encode(PLAN)).archive.files.values()


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_encoding_does_not_move_an_error(project, encode):
    assert project.run(encode(PLAN + "    bogus: 1\n")).stderr.startswith("plan.yaml:7:5: error:")


def test_scalars_keep_their_spelling(project):
    result = project.run("nodes: {task: {run: [echo, 3.10, no, 007, 1e3, 0x1F, True, 1_000, 12:30]}}")
    assert result.output() == "3.10 no 007 1e3 0x1F True 1_000 12:30"


def test_x_keys_hold_anchors(project):
    result = project.run("""
        x-greet: &greet {run: echo hello}
        nodes:
          one: *greet
          two: *greet
    """)
    assert [result.output("one"), result.output("two")] == ["hello", "hello"]


def test_paths_are_relative_to_the_plan(project):
    project.write("ci/fleet.yaml", {"agents": {"coder": {"uses": "command", "run": ["./agent"]}}})
    project.write("ci/agent", "#!/bin/sh\ncat\n", executable=True)
    project.write("ci/task.md", "Oil the hinge.")
    nodes = {"where": {"run": "pwd"}, "task": {"agent": "coder", "prompt_file": "task.md"}}
    project.write("ci/plan.yaml", {"fleet": "fleet.yaml", "nodes": nodes})
    result = project.fleetrun("ci/plan.yaml", "--json")
    assert result.output("where") == str(project.root / "ci")
    assert "Oil the hinge." in result.output()
