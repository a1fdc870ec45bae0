"""YAML and JSON as people and their tools write them, and the limits on what a file may ask for."""

import json
import re

import pytest

from support import missing


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later(project):
    result = project.run("""
        x-first: &first {A: first, B: first}
        x-second: &second {A: second, B: second, C: second}
        x-show: &show {run: printenv A B C}
        nodes:
          task:
            <<: *show
            env:
              A: own
              <<: [*first, *second]
    """)
    assert result.output().split() == ["own", "first", "second"]


def test_merges_chain_and_leave_their_source_alone(project):
    result = project.run("""
        nodes:
          base: &base {run: printenv WORD, env: {WORD: base}}
          middle: &middle {<<: *base, env: {WORD: middle}}
          top: {<<: *middle}
          again: *base
    """)
    assert [result.output(name) for name in ("base", "middle", "top", "again")] == [
        "base", "middle", "middle", "base",
    ]


def test_anchors_share_axes_checks_and_words(project):
    result = project.run("""
        x-systems: &systems [linux, &odd bsd]
        nodes:
          build: &build
            matrix: {os: *systems}
            run: echo ${{ matrix.os }}
            verify: &checks [{not_matches: *odd}]
          test: {<<: *build, needs: build, verify: *checks}
    """)
    assert result.statuses == {
        "build[linux]": "passed", "build[bsd]": "failed", "test[linux]": "passed", "test[bsd]": "skipped",
    }


def test_one_value_stands_for_a_list_of_one(project):
    result = project.run("""
        nodes:
          first: {run: echo one}
          task:
            needs: first
            matrix: {os: linux}
            run: touch ${{ needs.first.output }}
            outputs: one
            verify: {file: one}
    """)
    assert result.statuses == {"first": "passed", "task[linux]": "passed"}


def test_words_that_yaml_would_convert_are_ids_and_keys(project):
    result = project.run("""
        nodes:
          on: {run: printenv NO, env: {NO: off}}
          1.10: {run: echo 1.10, needs: [on]}
          1.1: {run: echo 1.1, needs: [1.10]}
    """)
    assert {name: result.output(name) for name in result.nodes} == {"on": "off", "1.10": "1.10", "1.1": "1.1"}


def test_markers_comments_and_folded_text(project):
    result = project.run("""
        %YAML 1.2
        --- # The plan.
        nodes:
          task:
            # A comment between keys.
            run: >-
              echo one
              two
        ...
    """)
    assert result.output() == "one two"


TEXT = "naïve 🚀 a/b \u2028 \x7f \x85 \\ud83d"
PLAN = {"nodes": {"task": {"run": ["echo", TEXT], "allow_failure": False, "retries": 0}}}
JSON_STYLES = {
    "tabs": json.dumps(PLAN, indent="\t"),
    "tabs before the document": "\t" + json.dumps(PLAN, indent="\t").replace("\n", "\n\t"),
    "no spaces": json.dumps(PLAN, separators=(",", ":")),
    "not escaped": json.dumps(PLAN, ensure_ascii=False),
    "escaped slashes": json.dumps(PLAN).replace("/", "\\/"),
    "capital escapes": json.dumps(PLAN).replace("ud83d\\ude80", "uD83D\\uDE80"),
    "colon on the next line": json.dumps(PLAN, separators=(",", "\n:")),
    "Windows": "\ufeff" + json.dumps(PLAN, indent="\t").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("text", JSON_STYLES.values(), ids=JSON_STYLES)
def test_json_is_a_plan(project, text):
    project.write("plan.json", text.encode())
    assert project.fleetrun("plan.json", "--json").output() == TEXT


def test_numbers_in_json_keep_their_spelling(project):
    result = project.run(b'{"nodes": {"task": {"run": ["echo", 3.10, 1e3, 12345678901234567890123, true]}}}')
    assert result.output() == "3.10 1e3 12345678901234567890123 true"


def test_surrogate_escape_is_plain_text_in_single_quotes(project):
    assert project.run(rb"nodes: {task: {run: [printf, '%s', '\ud83d\ude80']}}").output() == r"\ud83d\ude80"


def test_half_a_surrogate_pair_is_refused(project):
    result = project.run(rb'{"nodes": {"task": {"run": ["echo", "\ud83d"]}}}')
    assert result.status == 2 and result.stderr.startswith("plan.yaml:1:"), result


def test_error_in_json_is_placed_after_tabs_and_escapes(project):
    line = '\t\t"a": {"run": "echo \\ud83d\\ude80", "neds": []}'
    result = project.run(('{\n\t"nodes": {\n' + line + "\n\t}\n}\n").encode())
    assert result.stderr.startswith(f"plan.yaml:3:{line.index('neds')}: error:"), result


DUPLICATES = {
    "top level": ("name: a\nnodes: {a: {run: touch ran}}\nname: b\n", 1, 3),
    "node": ("nodes:\n  a: {run: touch ran}\n  b: {run: ls}\n  'a': {run: ls}\n", 2, 4),
    "among many": ("nodes:\n" + "".join(f"  n{i % 30}: {{run: touch ran}}\n" for i in range(31)), 2, 32),
    "axis": ("nodes:\n  a:\n    run: touch ran\n    matrix:\n      v: [1]\n      v: [2]\n", 5, 6),
    "JSON": ('{"nodes": {"a": {\n\t"run": "touch ran",\n\t"run": "ls"\n}}}\n', 2, 3),
}


@pytest.mark.parametrize("text, first, second", DUPLICATES.values(), ids=DUPLICATES)
def test_duplicate_key_names_both_lines(project, text, first, second):
    result = project.run(text.encode())
    assert result.status == 2 and not project.has("ran")
    assert re.match(rf"plan.yaml:{second}:\d+: error: duplicate .*line {first}\b", result.stderr), result


def test_all_errors_come_at_once_each_with_its_line_and_a_caret(project):
    result = project.run("""
        concurency: 2
        params: {level: {type: intger, default: 1}}
        nodes:
          first: {run: echo é, timeot: 1s}
          second: {run: ls, needs: [frist]}
          third: {run: ls, run: pwd}
          fourth: {run: ls, matrix: {v: []}}
          fifth: {run: ls, if: alway()}
          sixth: {run: ls, verify: [{matches: '('}]}
    """)
    lines = project.read("plan.yaml").splitlines()
    shown = re.findall(r"^plan.yaml:(\d+):(\d+): error: .*\n +\1 \| (.*)\n +\| ( *)\^", result.stderr, re.M)
    assert [int(line) for line, *_ in shown] == [1, 2, 4, 5, 6, 7, 8, 9], result.stderr
    for line, column, source, indent in shown:
        assert (source, len(indent) + 1) == (lines[int(line) - 1], int(column))
    assert missing(result.stderr, "'concurrency'", "integer", "'timeout'", "'first'", "always") == []
    assert result.status == 2


def test_fault_in_an_anchor_is_told_once(project):
    result = project.run("x-base: &base {run: ls, timeot: 1s}\nnodes: {a: *base, b: *base, c: {<<: *base}}\n")
    assert result.stderr.startswith("plan.yaml:1:25: error:") and result.stderr.count("error:") == 1


def growing(first, step, count):
    """Anchors, each of which is `step` with the one before it in place of @."""
    rest = (f"x-{i}: &a{i} {step.replace('@', f'*a{i - 1}')}\n" for i in range(1, count))
    return f"x-0: &a0 {first}\n" + "".join(rest)


EXCESSES = {
    "lists": "x-deep: " + "[" * 200_000 + "]" * 200_000,
    "maps": "x-deep: " + "{a: " * 200_000 + "}" * 200_000,
    "block lists": "x-deep:\n" + "- " * 200_000 + "a",
    "depth through aliases": growing("[a]", "[@]", 500),
    "aliases": growing("[a]", "[@, @, @, @, @, @, @, @, @]", 30),
    "merges": growing("{a: b}", "{<<: [@, @, @, @], x: @, y: @}", 40),
    "long text": growing("a" * 1_000_000, "[@, @, @, @, @, @, @, @, @, @]", 5),
}


@pytest.mark.parametrize("text", EXCESSES.values(), ids=EXCESSES)
def test_file_past_a_limit_is_refused_quickly(project, text):
    result = project.run(f"nodes: {{a: {{run: touch ran}}}}\n{text}\n".encode())
    assert result.status == 2 and not project.has("ran")
    assert re.match(r"plan.yaml:\d+:\d+: error: .*limit of \d", result.stderr), result
    assert result.seconds < 10 and len(result.stderr) < 2000


def test_deep_json_is_refused_quickly(project):
    deep = b"[" * 200_000 + b"]" * 200_000
    result = project.run(b'{"nodes": {"a": {"run": "ls"}}, "x-deep": ' + deep + b"}")
    assert result.status == 2 and "limit" in result.stderr and result.seconds < 10


def test_file_within_the_limits_runs(project):
    text = "x-deep: " + "[" * 90 + "]" * 90 + "\n" + growing("[a]", "[@, @, @, @, @, @, @, @, @]", 5)
    assert project.run(text + "nodes: {task: {run: echo fine}}\n").output() == "fine"
