"""A `${{ }}` value stays one word and never becomes syntax."""

import pytest

from support import shell

V = "${{ params.v }}"

VALUES = {
    "spaces": "  two   words ",
    "empty": "",
    "glob": "*",
    "operators": "x; touch injected | cat & echo > injected",
    "substitutions": "$(touch injected) `touch injected` $HOME",
    "single quote": "'; touch injected; '",
    "double quote": '"; touch injected; "',
    "backslashes": "a\\nb\\\\c\\",
    "lines": "one\nEOF\ntouch injected\n#",
    "template": "${{ env.HOME }}",
}

# Each prints the value between angle brackets.
CONTEXTS = {
    "argv": {"run": ["printf", "<%s>", V]},
    "string": {"run": f"printf '<%s>' {V}"},
    "string, single quotes": {"run": f"printf %s '<{V}>'"},
    "string, double quotes": {"run": f'printf %s "<{V}>"'},
    "string, inside a word": {"run": f"printf %s \\<{V}\\>"},
    "env": shell('printf "<%s>" "$VALUE"', env={"VALUE": V}),
    "shell": shell(f"printf '<%s>' {V}"),
    "shell, single quotes": shell(f"printf %s '<{V}>'"),
    "shell, double quotes": shell(f'printf %s "<{V}>"'),
    "shell, dollar quotes": shell(f"printf %s $'\\x3c{V}\\x3e'"),
    "shell, assignment": shell(f'x={V}; printf "<%s>" "$x"'),
    "shell, substitution": shell(f"printf %s \"$(printf '<%s>' {V})\""),
    "shell, quotes in a substitution": shell(f"printf %s \"$(printf %s '<{V}>')\""),
    "shell, after a substitution": shell(f'printf %s "$(echo "<"){V}>"'),
    "shell, backquotes": shell(f"printf %s \"`printf '<%s>' {V}`\""),
    "shell, default of a variable": shell(f'printf "<%s>" "${{UNSET:-{V}}}"'),
    "shell, after a comment": shell(f"# it's {V}\nprintf '<%s>' {V}"),
    "shell, after an escaped quote": shell(f": \\' \"\\\"\"; printf '<%s>' {V}"),
    "shell, here-string": shell(f"cat <<< \\<{V}\\>"),
    "shell, here-document": shell(f"cat <<EOF\n<{V}>\nEOF"),
    "shell, indented here-document": shell(f"cat <<-EOF\n\t<{V}>\n\tEOF"),
    "shell, quotes in a here-document": shell(f": <<EOF\nit's\nEOF\ncat <<EOF | tail -c +2\n'<{V}>\nEOF"),
    "shell, after a here-document": shell(f": <<'EOF'\nit's \"\nEOF\nprintf '<%s>' {V}"),
    "shell, after a shift": shell(f": $((1 << 2))\nprintf '<%s>' {V}"),
}


def run_with(project, node, value):
    return project.run({"params": {"v": "unset"}, "nodes": {"task": node}}, "-p", f"v={value}")


def run_each_value(project, node):
    """Runs the node once for each value, in one plan. The values come from the command line."""
    names = {f"v{number}": value for number, value in enumerate(VALUES.values())}
    nodes = {name: rename(node, name) for name in names}
    options = [word for name, value in names.items() for word in ("-p", f"{name}={value}")]
    return names, project.run({"params": dict.fromkeys(names, "unset"), "nodes": nodes}, *options)


def rename(item, name):
    if isinstance(item, dict):
        return {key: rename(value, name) for key, value in item.items()}
    if isinstance(item, list):
        return [rename(value, name) for value in item]
    return item.replace("params.v", f"params.{name}") if isinstance(item, str) else item


@pytest.mark.parametrize("node", CONTEXTS.values(), ids=CONTEXTS)
def test_value_arrives_whole(project, node):
    values, result = run_each_value(project, node)
    assert {name: result.output(name) for name in values} == {name: f"<{v}>" for name, v in values.items()}
    assert not project.has("injected")


@pytest.mark.parametrize("delimiter", ["'EOF'", '"EOF"', "\\EOF"])
def test_quoted_here_document_gets_the_value_or_is_refused(project, delimiter):
    value = VALUES["lines"]
    result = run_with(project, shell(f"cat <<{delimiter}\n$HOME <{V}>\nEOF"), value)
    assert not project.has("injected")
    if result.status == 2:
        assert "here-document" in result.stderr
    else:
        assert result.output() == f"$HOME <{value}>"


@pytest.mark.parametrize("script", [f"echo $(( {V} + 1 ))", f"(( {V} > 1 ))"])
def test_arithmetic_does_not_evaluate_a_value(project, script):
    result = run_with(project, shell(script), "x[$(touch injected)]")
    assert result.status in (1, 2)
    assert not project.has("injected")


@pytest.mark.parametrize("keys", [{}, {"shell": True}], ids=["string", "shell"])
def test_value_in_place_of_the_program_is_one_name(project, keys):
    assert run_with(project, {"run": V, **keys}, "touch injected").status == 1
    assert not project.has("injected")


def test_output_of_a_need_is_a_value_too(project):
    text = " ".join(VALUES.values())
    project.write("text", text.encode() + b"\n\n")
    use = "printf '<%s>' ${{ needs.source.output }} ${{needs.source.status}}"
    result = project.run({"nodes": {
        "source": {"run": "cat text"},
        "plain": {"run": use, "needs": ["source"]},
        "script": shell(use, needs=["source"]),
    }})
    assert result.output("plain") == result.output("script") == f"<{text}><passed>"
    assert not project.has("injected")


def test_value_in_a_check_is_one_word(project):
    values, result = run_each_value(
        project, {"run": "true", "verify": [{"run": f"sh -c 'test $# = 1' check {V}"}]}
    )
    assert result.statuses == dict.fromkeys(values, "passed")
    assert not project.has("injected")


@pytest.mark.parametrize(
    "value, output, matches",
    [
        ("1.5", "1.5", True),
        ("1.5", "125", False),
        (".*", "anything", False),
        ("a|b", "a", False),
        ("f(x[0]", "f(x[0]", True),
        ("\\E.*\\Q", "anything", False),
        ("\\E.*\\Q", "\\E.*\\Q", True),
    ],
)
def test_value_in_a_regex_is_literal_text(project, value, output, matches):
    node = {"run": ["printf", "got %s!", output], "verify": [{"matches": f"^g.t {V}!$"}]}
    assert run_with(project, node, value).error() == (None if matches else "VERIFY_FAILED")


def test_values_reach_dir_prompt_and_file_checks(project):
    project.write("my part/found.txt", "here")
    plan = project.agent_plan(["cat"], prompt=f"Look at {V}.", verify=[{"file": f"{V}/found.txt"}])
    plan["params"] = {"v": "my part"}
    plan["nodes"]["list"] = {"run": "ls", "dir": V}
    result = project.run(plan)
    assert "Look at my part." in result.output()
    assert result.output("list") == "found.txt"


def test_json_that_is_printed_in_colour_is_read(project):
    nodes = {
        "first": {"run": ["printf", '\\033[1;39m{\\033[34m"a"\\033[0m: 7}\\033[0m']},
        "task": {"run": ["echo", "${{ needs.first.json.a }}"], "needs": "first"},
    }
    assert project.run({"nodes": nodes}).output() == "7"
