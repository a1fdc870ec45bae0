"""Help, the man page and shell completion, which all follow the tables of commands and options."""

import re
import shlex
import shutil
import subprocess

import pytest
from support import FLEETRUN, missing

PLAN = {"nodes": {"build": {"run": "touch ran"}, "bundle": {"run": "true"}, "lint": {"run": "true"}}}


def helps(project):
    """Each command's name, as a list of words, with its --help."""
    overview = project.fleetrun("--help").stdout
    names = re.findall(r"^  (\w+)  ", overview.split("Commands")[1].split("Options:")[0], re.M)
    assert {"resume", "help", "completion"} <= set(names)
    return [([], overview)] + [([name], project.fleetrun(name, "--help").stdout) for name in names]


def options_in(text):
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", text, re.M)


def completions(project, *words):
    return [line.split("\t")[0] for line in project.fleetrun("__complete", *words).stdout.splitlines()]


def test_every_command_has_help_that_fits_and_an_example_of_its_own_options(project):
    for command, text in helps(project):
        assert text == project.fleetrun("help", *command).stdout
        assert max(map(len, text.splitlines())) <= 80, command
        examples = re.findall(r"^  fleetrun (.*)", text.partition("Examples:")[2], re.M)
        assert examples, command
        for example in examples:
            assert set(re.findall(r"--[\w-]+", example)) <= set(options_in(text)), example
    assert list(project.root.iterdir()) == []


def test_the_man_page_and_completion_know_every_command_and_option(project):
    page = project.fleetrun("__manual").stdout.replace("\\-", "-").replace("\\&", "")
    sections = re.split(r"^\.SS ", page, flags=re.M)[1:]
    for (command, text), section in zip(helps(project), sections, strict=True):
        assert section.startswith(" ".join(["fleetrun", *command]))
        assert missing(section, *options_in(text)) == []
        assert set(completions(project, *command, "--")) - {"--version", "--help"} == set(options_in(text))


@pytest.mark.skipif(not shutil.which("man"), reason="needs man")
def test_the_man_page_renders_without_warnings(project):
    project.env["LANG"] = "C"
    page = project.write("fleetrun.1", project.fleetrun("__manual").stdout)
    shown = subprocess.run(["man", "--warnings", "-l", page], env=project.env, capture_output=True, text=True)
    if "minimized" in shown.stdout:
        pytest.skip("this system's man is a placeholder")
    assert shown.stderr == ""
    assert missing(shown.stdout, "--fail-fast", "'Fix the build'", "EXIT STATUS") == []


@pytest.mark.parametrize("words, hint", [
    (["resmue"], "did you mean 'resume'?"),
    (["chek", "plan.yaml"], "did you mean 'check'?"),
    (["help", "lgos"], "did you mean 'logs'?"),
    (["run", "plan.yaml"], "fleetrun PLAN"),
    (["frobnicate"], "fleetrun --help"),
    (["completion", "csh"], "bash, zsh, fish"),
])
def test_a_mistyped_command_gets_a_hint(project, words, hint):
    result = project.fleetrun(*words)
    assert (result.status, result.stdout) == (2, "")
    assert hint in result.stderr


def test_a_plan_named_nearly_like_a_command_runs(project):
    project.write("chek", PLAN)
    assert project.fleetrun("chek").status == 0


def test_values_are_completed_by_what_they_stand_for(project):
    project.write("plan.yaml", PLAN)
    assert completions(project, "plan.yaml", "-j", "2", "--only", "bu") == ["build", "bundle"]
    assert completions(project, "prompt", "plan.yaml", "l") == ["lint"]
    assert completions(project, "absent.yaml", "--only", "") == []
    assert completions(project, "plan.yaml", "--junit", "") == [":files"]
    assert completions(project, "runs", "-C", "") == [":folders"]
    assert completions(project, "schema", "f") == ["fleet"]
    assert completions(project, "help", "res") == ["resume"]
    assert not project.has("ran") and not project.has(".fleetrun")

    project.run(PLAN)
    run, = [path.name for path in (project.root / ".fleetrun/runs").iterdir() if path.is_dir()]
    assert completions(project, "resume", "") == ["latest", run]
    assert completions(project, "logs", "l") == ["latest", "lint"]
    assert completions(project, "logs", run, "") == ["build", "bundle", "lint"]
    assert completions(project, "logs", run, "lint", "") == []


# Each prints the candidates for the command line in $LINE. zsh completes only at a prompt, so its builtins
# are replaced.
SHELLS = {
    "bash": '. ./script; COMP_LINE=$LINE COMP_POINT=${#LINE}; _fleetrun; printf "%s\\n" "${COMPREPLY[@]}"',
    "fish": 'source script; complete -C "$LINE"',
    "zsh": "compdef() { }; _files() { print -l $PREFIX* }; _describe() { print -l ${${(P)2}%%:*} }; "
           "source ./script; words=(${=LINE}); CURRENT=$#words; PREFIX=$words[-1]; "
           "typeset -A compstate; _fleetrun",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_through_its_script(project, shell):
    if not shutil.which(shell, path=project.env["PATH"]):
        pytest.skip(f"needs {shell}")
    project.write("plan.yaml", PLAN)
    project.write("script", project.fleetrun("completion", shell).stdout)
    for typed, expected in {"check pl": ["plan.yaml"], "plan.yaml --only bu": ["build", "bundle"]}.items():
        env = {**project.env, "LINE": f"{shlex.quote(str(FLEETRUN))} {typed}"}
        shown = subprocess.run([shell, "-c", SHELLS[shell]], cwd=project.root, env=env,
                               capture_output=True, text=True)
        assert [line.split("\t")[0] for line in shown.stdout.splitlines()] == expected, shown.stderr
