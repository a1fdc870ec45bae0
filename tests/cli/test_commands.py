"""Plain commands: their settings, their output and the ways in which they end."""

import subprocess

import pytest

from support import HANG, MIB, eventually, shell


def test_env_of_the_node_beats_the_plan_which_beats_the_caller(project):
    plan = {
        "env": {"B": "plan", "C": "plan"},
        "nodes": {
            "task": {"run": "printenv A B C", "env": {"C": "node"}},
            "later": {"run": "printenv C", "needs": ["task"]},
            "values": {"run": "echo ${{ env.A }} ${{ env.B }}"},
        },
    }
    result = project.run(plan, env=dict.fromkeys("ABC", "caller"))
    assert result.output().split() == ["caller", "plan", "node"]
    assert result.output("later") == "plan"
    assert result.output("values") == "caller plan"


def test_program_is_sought_on_the_path_of_the_node(project):
    tool = project.write("tools/greet", "#!/bin/sh\necho hello\n", executable=True)
    assert project.run_node(run="greet", env={"PATH": str(tool.parent)}).output() == "hello"


def test_dir_of_the_node_is_relative_to_dir_of_the_plan(project):
    project.write("app/lib/where", "#!/bin/sh\npwd\n", executable=True)
    result = project.run({"dir": "app", "nodes": {
        "outer": {"run": "pwd"},
        "inner": {"run": "./where", "dir": "lib"},
    }})
    assert result.output("outer") == str(project.root / "app")
    assert result.output("inner") == str(project.root / "app/lib")


def test_params_have_defaults_that_the_command_line_overrides(project):
    plan = """
        params: {version: 3.10, flags: none}
        nodes:
          task:
            run: echo ${{ params.version }} ${{ params.flags }}
    """
    assert project.run(plan).output() == "3.10 none"
    assert project.run(plan, "-p", "flags=a=b").output() == "3.10 a=b"


def test_defaults_apply_unless_a_node_says_otherwise(project):
    result = project.run({"defaults": {"shell": True, "env": {"WHO": "default"}}, "nodes": {
        "plain": {"run": "echo $WHO"},
        "own": {"run": "echo $WHO", "env": {"WHO": "own"}},
        "no-shell": {"run": ["echo", "$WHO"], "shell": False},
    }})
    assert [result.output(name) for name in ("plain", "own", "no-shell")] == ["default", "own", "$WHO"]


FAILURES = {
    "exit status": (shell("exit 7"), "EXIT_NONZERO", "7"),
    "signal": (shell("kill -KILL $$"), "EXIT_NONZERO", "signal"),
    "no such program": ({"run": "no-such-program"}, "SPAWN_FAILED", "no-such-program"),
    "not executable": ({"run": "./plan.yaml"}, "SPAWN_FAILED", "plan.yaml"),
    "no such folder": ({"run": "true", "dir": "absent"}, "SPAWN_FAILED", "absent"),
    "too slow": ({"run": HANG, "timeout": "100ms"}, "TIMEOUT", "100"),
}


@pytest.mark.parametrize("node, code, word", FAILURES.values(), ids=FAILURES)
def test_failure(project, node, code, word):
    result = project.run_node(**node)
    assert (result.status, result.node["status"], result.error()) == (1, "failed", code)
    assert word in result.node["error"]["message"]
    assert result.stopped_early


@pytest.mark.parametrize(
    "script", [f"{HANG} & {HANG} & wait", f"trap '' TERM; {HANG}; :", f"exec >&- 2>&-; {HANG}"]
)
def test_timeout_ends_the_whole_process_tree(project, script):
    result = project.run_node(**shell(script, timeout="300ms"))
    assert result.error() == "TIMEOUT"
    assert result.stopped_early
    assert eventually(lambda: not project.processes())


def test_timeout_does_not_count_the_wait_for_a_need(project):
    result = project.run({"nodes": {
        "slow": {"run": "sleep 2.2"},
        "task": {"run": "true", "needs": ["slow"], "timeout": "2s"},
    }})
    assert result.statuses == {"slow": "passed", "task": "passed"}


def test_background_process_does_not_hold_up_its_node(project):
    result = project.run_node(**shell(f"{HANG} & echo started"))
    assert result.output() == "started"
    assert result.stopped_early
    assert eventually(lambda: not project.processes())


def test_output_is_stdout_less_trailing_newlines(project):
    result = project.run_node(**shell(r"printf '\n a\n\nb \n\n'; echo noise >&2"))
    assert result.output() == "\n a\n\nb "


def test_long_output_is_cut_in_the_report_and_whole_in_the_logs(project):
    size = 3 * MIB
    flood = f"head -c {size} /dev/zero | tr '\\0'"
    result = project.run_node(**shell(f"{flood} @ >&2; {flood} %"))
    assert MIB // 2 < len(result.output()) <= MIB
    logs = b"".join(result.archive.under("logs"))
    assert (logs.count(b"%"), logs.count(b"@")) == (size, size)


def test_command_does_not_read_the_input_of_fleetrun(project):
    with project.write("typed", "not for the node\n").open() as typed:
        assert project.run({"nodes": {"task": {"run": "cat"}}}, stdin=typed).output() == ""


def test_command_inherits_only_the_standard_descriptors(project):
    alone = subprocess.check_output(["ls", "/proc/self/fd"], text=True)
    assert project.run_node(run="ls /proc/self/fd").output() == alone.strip()


def test_command_dies_of_a_broken_pipe_as_it_would_in_a_terminal(project):
    assert project.run_node(**shell("yes | true || echo ${PIPESTATUS[0]}")).output() == "141"
