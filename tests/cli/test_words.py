"""A `run` string is split as a shell would split it, or refused where a shell would do more."""

import pytest

SPLITS = {
    "a  b\tc": ["a", "b", "c"],
    "'a b' \"c d\" e\\ f": ["a b", "c d", "e f"],
    "a'b'\"c\"": ["abc"],
    "'' x \"\"": ["", "x", ""],
    "'|' \";\" \\& '>' '*' '~' '$HOME' \\$HOME": ["|", ";", "&", ">", "*", "~", "$HOME", "$HOME"],
    r'"a\"b" "a\\b" "a\nb" "\$x"': ['a"b', "a\\b", "a\\nb", "$x"],
    "A=1 a~b a#b": ["A=1", "a~b", "a#b"],
    "a \\\n b": ["a", "b"],
    "'two\nlines'": ["two\nlines"],
    "last\n": ["last"],
}

NEEDS_A_SHELL = [
    "ls | wc",
    "ls && ls",
    "ls || ls",
    "ls; ls",
    "ls &",
    "ls > out",
    "ls 2>&1",
    "cat < in",
    "(ls)",
    "echo $HOME",
    "echo ${HOME}",
    'echo "$HOME"',
    "echo $(pwd)",
    "echo `pwd`",
    'echo "`pwd`"',
    "ls *.c",
    "ls a?",
    "ls [ab].c",
    "ls ~",
    "ls ~/src",
    "A=1 env",
    "ls\nls",
]


@pytest.mark.parametrize("text, words", SPLITS.items(), ids=map(repr, SPLITS))
def test_split(project, text, words):
    assert project.run_node(run="printf '<%s>' " + text).output() == "".join(f"<{word}>" for word in words)


@pytest.mark.parametrize("text", NEEDS_A_SHELL)
def test_shell_syntax_is_refused(project, text):
    result = project.run_node(run=text)
    assert result.status == 2
    assert "shell: true" in result.stderr


@pytest.mark.parametrize("text", ["echo 'open", 'echo "open'])
def test_unclosed_quote_is_refused(project, text):
    result = project.run_node(run=text)
    assert result.status == 2
    assert "quote" in result.stderr


def test_argv_is_taken_as_it_is(project):
    result = project.run_node(run=["printf", "<%s>", "a | b", "$HOME", "*", "", "'q'"])
    assert result.output() == "<a | b><$HOME><*><><'q'>"


def test_shell_is_bash(project):
    assert project.run_node(run="[[ a < b ]] && echo {x,y} | tr a-z A-Z", shell=True).output() == "X Y"


@pytest.mark.parametrize("script", ["false\ntouch after", "false | cat\ntouch after"])
def test_shell_stops_at_the_first_failure(project, script):
    assert project.run_node(run=script, shell=True).error() == "EXIT_NONZERO"
    assert not project.has("after")


@pytest.mark.parametrize("script", [
    "nohup sh check.sh",
    "while false; do sh check.sh; done",
    "sh check.sh 'a;b'",
    "2>&1 sh check.sh",
    "echo \"$(sh check.sh)\"",
    "eval 'true; sh check.sh'",
    "sh <<END\nsh check.sh\nEND",
])
def test_script_of_a_check_is_protected_however_it_is_started(project, script):
    project.write("check.sh", "exit 1\n")
    result = project.run_agent("echo true > check.sh", verify=[{"run": ["sh", "-c", script]}])
    assert result.error() == "ROLE_CONTRACT_VIOLATION" and project.read("check.sh") == "exit 1\n"
