"""A matrix makes a cell for each combination of its axes, wherever their values come from."""

import json
import os

import pytest

from support import FRESH, RELEASED, await_file, missing, shell

ROWS = [{"id": "t1", "goal": "oil the hinge"}, {"id": "t2", "goal": "naïve; $(touch ran)"}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
COMPUTED = "${{ needs.list.json }}"


def echo(text, **keys):
    return {"run": ["echo", text], **keys}


def outputs(result, name="task"):
    """The output of each cell of a node, by what is between the brackets of its id."""
    assert result.status == 0, result
    return {key[len(name) + 1:-1]: result.output(key) for key in result.nodes if key.startswith(name + "[")}


def computed(values, **nodes):
    """A plan in which `list` prints the values."""
    return {"nodes": {"list": echo(json.dumps(values)), **nodes}}


def test_list_gives_a_cell_for_each_value_and_nothing_else(project):
    result = project.run_node(**echo("${{ matrix.os }}", matrix={"os": ["linux", "bsd"]}))
    assert outputs(result) == {"linux": "linux", "bsd": "bsd"}
    assert list(result.nodes) == ["task[linux]", "task[bsd]"]


def test_ids_hold_the_values_in_the_order_of_the_axes(project):
    result = project.run_node(**echo("${{ matrix.a }}${{ matrix.z }}", matrix={"z": [1, 2], "a": ["x", "y"]}))
    assert outputs(result) == {"1,x": "x1", "1,y": "y1", "2,x": "x2", "2,y": "y2"}


def test_values_keep_their_spelling(project):
    result = project.run("""
        nodes:
          task:
            matrix: {v: [3.10, 3.1, no, 007, 1e3, True]}
            run: echo ${{ matrix.v }}
    """)
    assert outputs(result) == {value: value for value in "3.10 3.1 no 007 1e3 True".split()}


def test_fields_of_rows_keep_their_spelling(project):
    project.write("rows.yaml", "- {id: 007, python: 3.10}\n")
    result = project.run("""
        nodes:
          task:
            matrix: {a: {file: rows.yaml}, b: [{id: 1.0, country: no}]}
            run: echo ${{ matrix.a.python }} ${{ matrix.b.country }}
    """)
    assert outputs(result) == {"007,1.0": "3.10 no"}


@pytest.mark.parametrize("keys", [{}, {"shell": True}], ids=["words", "shell"])
def test_value_is_one_word_and_is_not_read_again(project, keys):
    values = ["a  b", "$(touch ran)", "it's", "*", "${{ env.HOME }}"]
    project.write("values.json", values)
    result = project.run_node(run="printf '<%s>' ${{ matrix.v }}", matrix={"v": {"file": "values.json"}},
                              **keys)
    assert sorted(outputs(result).values()) == sorted(f"<{v}>" for v in values)
    assert not project.has("ran")


def test_rows_are_named_by_their_id(project):
    result = project.run_node(**echo("${{ matrix.t.goal }}", matrix={"t": ROWS, "speed": ["fast"]}))
    assert outputs(result) == {row["id"] + ",fast": row["goal"] for row in ROWS}


def test_values_reach_env_dir_timeout_and_checks(project):
    project.write("a/name", "a")
    project.write("b/name", "not b")
    result = project.run_node(
        matrix={"p": ["a", "b"], "limit": ["1m"]}, dir="${{ matrix.p }}", env={"P": "${{ matrix.p }}"},
        run="printenv P", timeout="${{ matrix.limit }}",
        verify=[{"file": "name", "matches": "^${{ matrix.p }}$"}],
    )
    assert result.output("task[a,1m]") == "a"
    assert result.error("task[b,1m]") == "VERIFY_FAILED"


def test_each_agent_cell_has_its_own_prompt_and_scope(project):
    result = project.run_agent(
        ["cat", "mkdir a; echo made > a/file"], matrix={"p": ["a", "b"]}, prompt="Mend part ${{ matrix.p }}.",
        writes=["${{ matrix.p }}/**"],
    )
    assert "Mend part a." in result.output("task[a]")
    assert result.error("task[b]") == "ROLE_CONTRACT_VIOLATION"


def test_glob_gives_files_and_folders_in_order(project):
    for name in ("packages/b/src/x.c", "packages/a/x.c", "packages/c d", "other/e"):
        project.write(name, "")
    result = project.run_node(**echo("${{ matrix.p }}", matrix={"p": {"glob": "packages/*"}}))
    assert list(outputs(result).items()) == [(f"packages/{name}",) * 2 for name in ("a", "b", "c d")]


def test_glob_reaches_any_depth(project):
    for name in ("src/a.c", "src/deep/er/b.c", "src/a.h"):
        project.write(name, "")
    result = project.run_node(run="true", matrix={"p": {"glob": "src/**/*.c"}})
    assert set(outputs(result)) == {"src/a.c", "src/deep/er/b.c"}


def test_glob_and_file_are_relative_to_the_plan(project):
    project.write("ci/cases/one", "")
    project.write("cases/decoy", "")
    project.write("ci/values.json", ["near"])
    project.write("values.json", ["decoy"])
    matrix = {"a": {"glob": "cases/*"}, "b": {"file": "values.json"}}
    project.write("ci/plan.yaml", {"nodes": {"task": {"run": "ls ${{ matrix.a }}", "matrix": matrix}}})
    assert outputs(project.fleetrun("ci/plan.yaml", "--json")) == {"cases/one,near": "cases/one"}


LONG = "d" * 130
ALIKE = {
    "long start": [f"{LONG}/a", f"{LONG}/b"],
    "long start and end": [f"{LONG}/a/{LONG}", f"{LONG}/b/{LONG}"],
    "wide characters": ["é" * 100 + "/a/" + "語" * 50, "é" * 100 + "/b/" + "語" * 50],
    "blanks": ["a b", "a\nb", "a\tb", "a b ", " a b"],
    "not UTF-8": [os.fsdecode(name) for name in (b"caf\xe9", b"caf\xe8", b"caf\\xe9", "caf\ufffd".encode())],
}


@pytest.mark.parametrize("names", ALIKE.values(), ids=ALIKE)
@pytest.mark.parametrize("keys", [
    {"run": "cat ${{ matrix.p }}/n"},
    shell("cat ${{ matrix.p }}/n"),
    shell('cat "$P/n"', env={"P": "${{ matrix.p }}"}),
    {"run": "cat ${{ env.P }}/n", "env": {"P": "${{ matrix.p }}"}},
    {"run": "cat n", "dir": "${{ matrix.p }}"},
], ids=["words", "shell", "env", "env as a value", "dir"])
def test_each_path_has_a_cell_that_gets_its_real_name(project, names, keys):
    for number, name in enumerate(names):
        project.write(f"in/{name}/n", str(number))
    matrix = {"p": {"glob": "in" + "/*" * (names[0].count("/") + 1)}}
    cells = outputs(project.run_node(matrix=matrix, **keys))
    assert sorted(cells.values()) == [str(number) for number in range(len(names))]
    assert all(len(label.encode()) <= 120 and label.isprintable() for label in cells)


def test_label_of_a_long_value_is_the_same_wherever_it_comes_from(project):
    a, b = ALIKE["long start and end"]
    result = project.run(computed(
        [b, a],
        build=echo("${{ matrix.p.id }}", matrix={"p": [{"id": a}, {"id": b}]}),
        task=echo("${{ needs.build.output }}", needs=["list", "build"], matrix={"p": COMPUTED}),
        alone=echo("${{ matrix.p }}", matrix={"p": [b]}),
    ))
    assert outputs(result) == outputs(result, "build") and list(outputs(result).values()) == [b, a]
    assert outputs(result, "alone").items() < outputs(result).items()


def test_long_value_is_excluded_by_itself_and_chosen_by_its_id(project):
    a, b = ALIKE["long start"]
    left = outputs(project.run_node(**echo("${{ matrix.p }}", matrix={"p": [a, b], "exclude": {"p": a}})))
    assert list(left.values()) == [b]
    plan = {"nodes": {"task": echo("${{ matrix.p }}", matrix={"p": [a, b]})}}
    assert outputs(project.run(plan, "--only", f"task[{next(iter(left))}]")) == left


def test_recheck_finds_the_recorded_names_that_are_not_utf8(project):
    project.write(os.fsdecode(b"in/\xe9"), "yes")
    project.write(os.fsdecode(b"in/\xe8"), "no")
    first = project.run_agent(["true"], matrix={"p": {"glob": "in/*"}},
                              verify=[{"name": "says yes", "run": "grep -q yes ${{ matrix.p }}"}])
    assert list(first.statuses.values()) == ["failed", "passed"]
    again = project.fleetrun("replay", first.report["archive"], "--recheck", "--json")
    assert again.statuses == first.statuses


def test_name_that_is_not_utf8_is_escaped_in_prompts_and_reports(project):
    project.write(os.fsdecode(b"in/\xe9"), "old")
    result = project.run_agent(
        ["cat", "for name in in/*; do echo new > $name; done"], matrix={"p": {"glob": "in/*"}},
        prompt="Mend ${{ matrix.p }}.", writes="${{ matrix.p }}",
        verify=[{"run": "grep -q new ${{ matrix.p }}"}, {"file": "${{ matrix.p }}"}],
    )
    (output,) = outputs(result).values()
    assert "Mend in/\\xe9." in output
    assert json.dumps("grep -q new in/\\xe9") in result.stdout
    assert project.read(os.fsdecode(b"in/\xe9")) == "new\n"


def test_resume_sees_a_changed_word_that_is_not_utf8(project):
    project.write(os.fsdecode(b"in/\xe9"), "")
    node = shell("ls ${{ matrix.p }} >/dev/null; echo one", matrix={"p": {"glob": "in/*"}})
    assert project.run({"nodes": {"task": node}}).status == 0
    project.write("plan.yaml", {"nodes": {"task": {**node, "run": node["run"].replace("one", "two")}}})
    assert list(outputs(project.fleetrun("resume", "--json")).values()) == ["two"]


LEFT_OUT = {
    "after": (["src/*.c", "!src/b.c"], {"src/a.c"}),
    "before": (["!src/b.c", "src/*.c"], {"src/a.c"}),
    "not brought back": (["src/*.c", "!src/b.c", "src/b.c"], {"src/a.c"}),
    "a folder": (["**/*.c", "!src"], {"top.c"}),
    "any depth, with braces": (["**/*.c", "!**/{a,x}.c"], {"top.c", "src/b.c"}),
    "only folders": (["src/*", "!src/*/"], {"src/a.c", "src/b.c"}),
    "below a closing slash": (["src/**/*.c", "!src/gen/"], {"src/a.c", "src/b.c"}),
    "dot in the exclusion": (["src/*.c", "!./src/b.c"], {"src/a.c"}),
    "dot in the glob": (["./src/*.c", "!src/b.c"], {"./src/a.c"}),
    "a param": (["src/*.c", "!src/${{ params.skip }}"], {"src/b.c"}),
    "nothing": (["*.c", "!absent"], {"top.c"}),
}


@pytest.mark.parametrize("globs, left", LEFT_OUT.values(), ids=LEFT_OUT)
def test_glob_leaves_out(project, globs, left):
    for name in ("top.c", "src/a.c", "src/b.c", "src/gen/x.c"):
        project.write(name, "")
    plan = {"params": {"skip": "a.c"}, "nodes": {"task": echo("", matrix={"p": {"glob": globs}})}}
    assert set(outputs(project.run(plan))) == left


FILES = {
    "rows.json": json.dumps(ROWS, indent="\t").encode(),
    "bom.json": json.dumps(ROWS).encode("utf-8-sig"),
    "rows.jsonl": LINES.encode(),
    "windows.jsonl": LINES.replace("\n", "\r\n").encode("utf-16"),
    "blank-lines.jsonl": ("\n" + LINES.replace("\n", "\n\n")).encode(),
    "no-last-newline.jsonl": LINES.rstrip().encode(),
    "rows.yaml": "".join(f"- id: {row['id']}\n  goal: {row['goal']}\n" for row in ROWS).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_file_of_rows(project, name):
    project.write(name, FILES[name])
    result = project.run_node(**echo("${{ matrix.t.goal }}", matrix={"t": {"file": name}}))
    assert outputs(result) == {row["id"]: row["goal"] for row in ROWS}


def test_json_lines_file_of_one_row(project):
    project.write("rows.jsonl", LINES.splitlines()[0])
    assert set(outputs(project.run_node(run="true", matrix={"t": {"file": "rows.jsonl"}}))) == {"t1"}


def test_bad_line_of_a_file_is_named(project):
    project.write("rows.jsonl", LINES + '{"id": oops"\n')
    result = project.run_node(run="touch ran", matrix={"t": {"file": "rows.jsonl"}})
    assert result.status == 2 and "rows.jsonl:3:" in result.stderr, result


EXCLUSIONS = {
    "one cell": ([{"os": "bsd", "cc": "gcc"}], {"linux,gcc", "linux,clang", "bsd,clang"}),
    "all with a value": ([{"os": "bsd"}], {"linux,gcc", "linux,clang"}),
    "several": ([{"os": "bsd"}, {"cc": "gcc"}], {"linux,clang"}),
}


@pytest.mark.parametrize("systems", [["linux", "bsd"], COMPUTED], ids=["fixed", "computed"])
@pytest.mark.parametrize("exclude, left", EXCLUSIONS.values(), ids=EXCLUSIONS)
def test_exclude(project, systems, exclude, left):
    task = echo("", needs=["list"], matrix={"os": systems, "exclude": exclude, "cc": ["gcc", "clang"]})
    assert set(outputs(project.run(computed(["linux", "bsd"], task=task)))) == left


def test_exclude_names_a_row_by_its_id(project):
    assert set(outputs(project.run_node(run="true", matrix={"t": ROWS, "exclude": [{"t": "t1"}]}))) == {"t2"}


FAULTS = {
    "empty list": ({"flavour": []}, "", ["flavour"]),
    "glob with no match": ({"v": {"glob": "absent/*"}}, "", ["absent/*"]),
    "no match beside an exclusion": ({"v": {"glob": ["!a", "absent/*"]}}, "", ["absent/*"]),
    "only an exclusion": ({"v": {"glob": "!a"}}, "", ["only leaves paths out"]),
    "every match left out": ({"v": {"glob": ["*.json", "!empty.*"]}}, "", ["every match"]),
    "empty exclusion": ({"v": {"glob": ["*.json", "!"]}}, "", ["empty"]),
    "axis far from any": ({"flavour": [1], "os": [1]}, "${{ matrix.size }}", ["'flavour', 'os'"]),
    "file with no rows": ({"v": {"file": "empty.json"}}, "", ["empty"]),
    "missing file": ({"v": {"file": "absent.json"}}, "", ["absent.json"]),
    "unknown source": ({"v": {"globb": "*"}}, "", ["globb", "'glob'"]),
    "value twice": ({"v": ["same", "same"]}, "", ["same"]),
    "id twice": ({"v": [{"id": "same", "n": 1}, {"id": "same", "n": 2}]}, "", ["same"]),
    "unknown axis": ({"flavour": [1]}, "${{ matrix.flavor }}", ["flavor", "flavour"]),
    "unknown field": ({"t": ROWS}, "${{ matrix.t.gaol }}", ["gaol"]),
    "unknown axis excluded": ({"flavour": [1], "exclude": [{"flavor": 1}]}, "", ["flavor", "flavour"]),
    "axis from no need": ({"v": COMPUTED}, "", ["list", "needs"]),
}


@pytest.mark.parametrize("matrix, text, words", FAULTS.values(), ids=FAULTS)
def test_bad_matrix_is_a_plan_error(project, matrix, text, words):
    project.write("empty.json", [])
    result = project.run({"nodes": {"list": {"run": "touch ran"}, "task": echo(text, matrix=matrix)}})
    assert result.status == 2 and not project.has("ran"), result
    assert missing(result.stderr, *words) == []


def test_node_with_no_matrix_cannot_read_one(project):
    result = project.run_node(**echo("${{ matrix.v }}"))
    assert result.status == 2 and "matrix" in result.stderr


def test_fault_that_all_cells_share_is_told_once(project):
    result = project.run_node(run="true", matrix={"v": list(range(20))}, timeout="soon")
    assert (result.status, result.stderr.count("error:")) == (2, 1), result


@pytest.mark.parametrize("sizes", [(11, 9091), (10,) * 12, (2,) * 64], ids=["one over", "10^12", "2^64"])
def test_too_many_cells_are_refused(project, sizes):
    matrix = {f"axis{i}": list(range(size)) for i, size in enumerate(sizes)}
    project.write("plan.yaml", {"nodes": {"task": {"run": "true", "matrix": matrix}}})
    result = project.fleetrun("prompt", "plan.yaml", "task")
    assert result.status == 2 and "100000" in result.stderr.replace(",", ""), result
    assert result.stopped_early


def test_most_cells_allowed_are_loaded(project):
    matrix = {"a": list(range(100)), "b": list(range(1000))}
    result = project.run({"nodes": {"wide": echo("", matrix=matrix), "task": echo("hi")}}, "--only", "task")
    assert result.statuses == {"task": "passed"}


# Needs.

AXES = pytest.mark.parametrize("axis", [["a", "b"], COMPUTED], ids=["fixed", "computed"])


@AXES
def test_needing_a_matrix_waits_for_all_its_cells(project, axis):
    result = project.run(computed(
        ["a", "b"],
        make=shell("echo ${{ matrix.p }} > ${{ matrix.p }}", needs=["list"], matrix={"p": axis}),
        task={"run": "cat a b", "needs": ["make"]},
    ))
    assert result.output() == "a\nb"


@AXES
def test_failed_cell_blocks_its_partner_and_what_needs_them_all(project, axis):
    result = project.run(computed(
        ["a", "b"],
        build={"run": "test ${{ matrix.p }} = a", "needs": ["list"], "matrix": {"p": axis}},
        test=echo("", needs=["list", "build"], matrix={"os": ["bsd"], "p": axis}),
        other=echo("", needs=["build"], matrix={"q": ["a"]}),
        last=echo("", needs=["build"]),
    ))
    assert (result.status, result.report["root_causes"]) == (1, ["build[b]"])
    assert [result.statuses[name] for name in ("build[a]", "test[bsd,a]")] == ["passed", "passed"]
    for name in ("test[bsd,b]", "other[a]", "last"):
        assert (result.statuses[name], result.nodes[name]["blocked_by"]) == ("skipped", ["build[b]"])


@AXES
def test_cell_reads_the_output_of_its_partner(project, axis):
    result = project.run(computed(
        ["a", "b"],
        build=echo("built ${{ matrix.p }}", needs=["list"], matrix={"p": axis}),
        task=echo("${{ needs.build.output }}", needs=["list", "build"], matrix={"p": axis}),
    ))
    assert outputs(result) == {"a": "built a", "b": "built b"}


@AXES
def test_cell_does_not_wait_for_other_pairs(project, axis):
    script = "test ${{ matrix.p }} = a || " + await_file("tested-a")
    result = project.run(computed(
        ["a", "b"],
        build=shell(script, needs=["list"], matrix={"p": axis}),
        task={"run": "touch tested-${{ matrix.p }}", "needs": ["list", "build"], "matrix": {"p": axis}},
    ), "-j", "3")
    assert set(outputs(result)) == {"a", "b"}


@pytest.mark.parametrize("first, second", [(["b", "a"], COMPUTED), (COMPUTED, ["b", "a"])], ids=str)
def test_fixed_and_computed_axes_pair_by_value(project, first, second):
    result = project.run(computed(
        ["a", "b"],
        build=echo("built ${{ matrix.p }}", needs=["list"], matrix={"p": first}),
        task=echo("${{ needs.build.output }}", needs=["list", "build"], matrix={"p": second}),
    ))
    assert outputs(result) == {"a": "built a", "b": "built b"}


def test_cell_needs_every_cell_that_agrees_with_it(project):
    result = project.run({"nodes": {
        "build": {"run": "test ${{ matrix.p }}${{ matrix.n }} != b2",
                  "matrix": {"p": ["a", "b"], "n": [1, 2]}},
        "task": echo("", needs=["build"], matrix={"p": ["a", "b"]}),
    }})
    assert (result.statuses["task[a]"], result.nodes["task[b]"]["blocked_by"]) == ("passed", ["build[b,2]"])


# Axes that a need computes.


def test_computed_rows_from_inside_the_output(project):
    task = echo("${{ matrix.t.goal }}", needs=["list"], matrix={"t": "${{ needs.list.json.tasks }}"})
    result = project.run(computed({"tasks": ROWS}, task=task))
    assert outputs(result) == {row["id"]: row["goal"] for row in ROWS}


def test_empty_computed_axis_holds_nothing_up(project):
    task = {"run": "touch ran", "needs": ["list"], "matrix": {"v": COMPUTED}}
    result = project.run(computed([], task=task, last=echo("end", needs=["task"])))
    assert (outputs(result), result.output("last")) == ({}, "end")
    assert not project.has("ran")


UNUSABLE = {
    "prose": "echo no list today",
    "a map": """echo '{"a": 1}'""",
    "value twice": "echo '[1, 1]'",
    "too many": 'echo "[$(seq -s, 100001)]"',
    "failure": "echo '[1]'; exit 1",
}


@pytest.mark.parametrize("script", UNUSABLE.values(), ids=UNUSABLE)
def test_axis_that_cannot_be_computed_fails_the_run(project, script):
    task = {"run": "touch ran", "needs": ["list"], "matrix": {"v": COMPUTED}}
    plan = {"nodes": {"list": shell(script), "task": task, "last": {"run": "touch ran", "needs": ["task"]}}}
    result = project.run(plan)
    assert (result.status, result.statuses["last"]) == (1, "skipped")
    assert result.report["root_causes"] and not project.has("ran")


MISFITS = {
    "a user with no cell to pair with": (["a"], [], {"matrix": {"v": ["a", "b"]}}, "no cell with the same"),
    "a cell that needs its user": (["last"], ["${{ matrix.v }}"], {}, "cycle of needs"),
    "a cell that needs itself": (["a"], ["task[${{ matrix.v }}]"], {}, "cycle of needs"),
}


@pytest.mark.parametrize("values, needs, user, message", MISFITS.values(), ids=MISFITS)
def test_computed_cells_that_do_not_fit_the_graph_fail_their_matrix(project, values, needs, user, message):
    task = {"run": "touch ran", "needs": ["list", *needs], "matrix": {"v": COMPUTED}}
    result = project.run(computed(values, task=task, last={"run": "touch ran", "needs": ["task"], **user}))
    assert (result.status, result.statuses["task"]) == (1, "failed")
    assert message in result.console and not project.has("ran")


def test_report_of_a_computed_matrix_is_the_same_from_the_archive(project):
    result = project.run(computed(["a", "b"], task=echo("", needs=["list"], matrix={"v": COMPUTED})))
    assert set(outputs(result)) == {"a", "b"}
    assert project.fleetrun("report", result.report["archive"], "--json").nodes == result.nodes


@AXES
def test_resume_redoes_only_the_cells_that_failed(project, axis):
    script = FRESH + '; test ${{ matrix.p }} = a || test -n "$RELEASED"'
    first = project.run(computed(
        ["a", "b"], task=shell(script, needs=["list"], matrix={"p": axis}), last=shell(FRESH, needs=["task"]),
    ))
    assert (first.status, first.statuses["task[b]"], first.statuses["last"]) == (1, "failed", "skipped")
    second = project.fleetrun("resume", "--json", env=RELEASED)
    assert outputs(second)["a"] == first.output("task[a]")
    assert outputs(second)["b"] != first.nodes["task[b]"]["output"]
    third = project.fleetrun("resume", "--json")
    assert (outputs(third), third.output("last")) == (outputs(second), second.output("last"))


def test_resume_follows_a_list_that_has_changed(project):
    task = shell(FRESH + "; test ${{ matrix.p }} != bad", needs=["list"], matrix={"p": COMPUTED})
    assert project.run(computed(["a", "bad"], task=task)).statuses["task[bad]"] == "failed"
    project.write("plan.yaml", computed(["a", "c"], task=task))
    assert set(outputs(project.fleetrun("resume", "--json"))) == {"a", "c"}


def test_a_mistake_in_every_cell_is_told_once(project):
    result = project.run({"nodes": {"fix": {"matrix": {"n": [1, 2, 3]}, "prompt": "Mend it."}}})
    assert (result.status, result.stderr.count("has a prompt but no agent")) == (2, 1)


def test_part_of_a_cells_name_brings_a_suggestion(project):
    plan = {"nodes": {"fix": {"matrix": {"in": ["packages/api", "packages/web"]}, "run": "true"}}}
    assert "did you mean 'fix[packages/web]'" in project.run(plan, "--only", "web").stderr
    assert project.run(plan).status == 0
    assert "did you mean 'fix[packages/web]'" in project.fleetrun("show", "web").stderr


@pytest.mark.parametrize("key", ["writes", "protect"])
def test_a_glob_that_repeats_the_nodes_dir_is_refused(project, key):
    project.write("packages/api/src/a.c", "")
    node = {"matrix": {"in": {"glob": "packages/*/"}}, "dir": "${{ matrix.in }}", "run": "true"}
    for glob, status in {"${{ matrix.in }}/src": 2, "${{ matrix.in }}/**/*.c": 2, "src": 0}.items():
        result = project.run({"nodes": {"fix": {**node, key: [glob]}}})
        assert (result.status, "repeats the node's `dir`" in result.stderr) == (status, status == 2)
    assert project.run({"nodes": {"fix": {**node, key: ["./${{ matrix.in }}/src"]}}}).status == 0
