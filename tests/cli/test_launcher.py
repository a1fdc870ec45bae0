"""`launcher`: attempts run behind a prefix, with a local run's results. tests/extended has Slurm and ssh."""

import json

import pytest
from changes import agent, check, plan_of
from support import (
    HANG,
    HOLD,
    RELEASED,
    answer,
    await_file,
    call,
    eventually,
    missing,
    shell,
    start_until_held,
    usage,
)
from teams import APPROVE, reviewer, tasks, verdict

# As ssh does: another environment, another folder, a banner, and a shell between.
FAR = (
    'cd /; echo Welcome; exec env -i PATH="$PATH" HOME="$HOME" FAR=1 TEST_PROJECT="$TEST_PROJECT" sh -c "$*"'
)


def behind(plan, script=FAR, **keys):
    launcher = {"uses": "command", "run": ["sh", "-c", script, "launcher"], "shell": True, **keys}
    return {**plan, "fleet": {**plan.get("fleet", {}), "launcher": launcher}}


def essence(value):
    """A report less what differs between any two runs."""
    if isinstance(value, list):
        return [essence(item) for item in value]
    if not isinstance(value, dict):
        return value
    varying = {"run", "archive", "patch", "duration_ms", "event", "step"}
    return {key: essence(item) for key, item in value.items() if key not in varying}


def everything(project):
    sound = check("! grep -q poison *.txt")
    plan = plan_of(
        project,
        "auto",
        {
            "list": {"run": 'echo \'["a b", "$x"]\''},
            "cell": {
                "needs": ["list"],
                "matrix": {"v": "${{ needs.list.json }}"},
                "run": "echo ${{ matrix.v }}",
            },
            "fix": agent(
                ["echo no > fix", usage(5), answer()],
                ["echo yes > fix", answer()],
                writes=["fix"],
                repair=2,
                baseline="skip",
                verify=[check("grep -q yes fix"), {"review": {"criteria": "x", "agent": "critic"}}],
            ),
            "rogue": agent([call("shell", command="rm"), HANG], role={"tools": ["read"]}, writes=[]),
            "plan": agent(tasks({"id": "a"}), expand={"agent": "hand", "writes": ["hand"]}),
            "review": reviewer(verdict(False), APPROVE, needs=["plan"], revise=1),
            "study": agent(
                "echo $FLEETRUN_TRIAL", trials={"count": 2, "min_pass": 0.5}, verify=[{"matches": "2"}]
            ),
            "poison": agent("echo poison > p.txt", writes=["p.txt"]),
            "gate": {"run": "true", "needs": ["poison"], "verify": [sound]},
        },
        land="patch",
        fleet={"agents": {"critic": project.stand_in(APPROVE), "hand": project.stand_in("echo x >> hand")}},
    )
    return plan


def test_results_equal_a_local_runs(project):
    plan = everything(project)
    local, far = (
        project.run(plan, "--patch", "../local.patch"),
        project.run(behind(plan), "--patch", "../far.patch"),
    )
    assert essence(far.report) == essence(local.report)
    assert sorted(project.read("../far.patch").splitlines()) == sorted(
        project.read("../local.patch").splitlines()
    )
    cited = far.nodes["rogue"]["attribution"]["primary"]["evidence"][0]["event"]
    assert far.archive.events[cited - 1]["tool"] == "shell"
    assert project.fleetrun("replay", far.report["archive"], "--recheck").status == 0


def test_work_and_checks_run_there_with_the_plan_as_it_was_read(project):
    result = project.run(
        behind(
            {
                "nodes": {
                    "spoil": shell("echo broken: > plan.yaml"),
                    "task": {
                        "needs": ["spoil"],
                        "run": "printenv FAR NEAR",
                        "verify": [{"run": "printenv FAR"}],
                    },
                }
            }
        ),
        env={"NEAR": "é '"},
    )
    assert result.output() == "1\né '"


def test_a_secret_travels_on_stdin_alone(project):
    script = 'echo "$*" > arguments; ' + FAR
    nodes = {
        "a": {"run": "printenv MY_TOKEN"},
        "b": {"needs": ["a"], "run": "test ${{ needs.a.output }} = the-secret-${{ 'value' }}"},
    }
    result = project.run(behind({"nodes": nodes}, script), env={"MY_TOKEN": "the-secret-value"})
    assert (result.status, result.output("a")) == (0, "***") and project.read("arguments").endswith(
        " __attempt\n"
    )
    assert not any(
        b"the-secret-value" in path.read_bytes() for path in project.root.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("mishap", ["exit 0", 'sh -c "$*" | grep -v work_finished; exit 0'])
def test_a_launchers_success_is_no_pass_and_a_lost_attempt_is_retried(project, mishap):
    script = f"test -e once || {{ touch once; {mishap}; }}; {FAR}"
    result = project.run(behind({"nodes": {"task": {"run": "echo done"}}}, script))
    causes = [event.get("cause") for event in result.archive.events if event["type"] == "attempt_finished"]
    assert (result.output(), causes, result.node["attempts"]) == ("done", ["lost", None], 1)


def test_an_attempt_that_is_signalled_there_has_no_result(project):
    preempted = "test -e once && echo whole || { touch once; kill -TERM $PPID; echo half; }"
    assert project.run(behind({"nodes": {"task": shell(preempted)}})).output() == "whole"


def test_expressions_read_the_coordinators_variables_and_its_gpus_stay_behind(project):
    node = shell('echo ${{ env.FAR }} "$FAR" "${CUDA_VISIBLE_DEVICES-none}"')
    result = project.run(behind({"nodes": {"task": node}}), env={"FAR": "here", "CUDA_VISIBLE_DEVICES": "0"})
    assert result.output() == "here 1 none"


def test_a_wait_is_shown_with_what_the_launcher_said(project):
    script = f"echo job 7 is queued >&2; {await_file('go')}; {FAR}"
    project.write("plan.yaml", behind({"nodes": {"task": {"run": "true"}}}, script))
    process = project.start("plan.yaml")
    assert process.stdout.readline().split(None, 1) == [b"queued", b"task: job 7 is queued\n"]
    project.write("go", "")
    assert project.finish(process).status == 0


def test_an_edit_that_only_the_far_side_holds_fails_its_node_alone(project):
    project.write("settings", "the-secret-value\n")
    nodes = {name: shell(f"echo more >> {name}", writes=[name]) for name in ("settings", "other")}
    own_disk = 'far=$(mktemp -d "$HOME/far.XXXX"); XDG_STATE_HOME=$far sh -c "$*"; rm -rf "$far"'
    env = {"A_TOKEN": "the-secret-value"}
    result = project.run(behind({"nodes": nodes}, own_disk), env=env)
    assert (result.statuses, project.has("other")) == ({"settings": "failed", "other": "passed"}, True)
    assert "holds a secret" in result.nodes["settings"]["error"]["message"]
    project.write("plan.yaml", {"nodes": nodes})
    assert project.fleetrun("resume", env=env).status == 0 and "more" in project.read("settings")


def test_doctor_says_whether_the_launcher_can_start(project):
    project.write("plan.yaml", behind({"nodes": {"task": {"run": "true"}}}, run=["no-such-program"]))
    result = project.fleetrun("doctor", "plan.yaml")
    assert result.status == 1 and "no-such-program" in result.stdout


def test_a_lost_baseline_is_tried_again(project):
    plan = project.agent_plan("false", baseline="skip", verify=[{"run": "true"}])
    assert project.run(behind(plan, f"test -e once || {{ touch once; exit 0; }}; {FAR}")).status == 0


@pytest.mark.parametrize(
    "script, complaint",
    [
        ('sed -u \'s|"root":"|&/nonexistent|\' | sh -c "$*"', "shared file system"),
        ('sh -c "$*" < /dev/null', "must pass stdin on"),
        ('sh -c "$*" > /dev/null', "must pass stdout on"),
    ],
)
def test_what_can_never_work_is_said_at_once(project, script, complaint):
    result = project.run(
        behind({"nodes": {"task": {"run": "true"}}}, script.replace("sed -u", "head -1 | sed"))
    )
    assert result.error() == "SPAWN_FAILED" and complaint in result.stderr and "retrying" not in result.stderr


@pytest.mark.parametrize(
    "complaint, passes",
    [
        ("Unable to allocate resources: Invalid partition name specified", False),
        ("Unable to create step for job 2: More processors requested than permitted", False),
        ("Unable to allocate resources: Unable to contact slurm controller (connect failure)", True),
    ],
)
def test_slurm_is_asked_again_only_if_that_can_help(project, complaint, passes):
    srun = f"""
        #!/bin/sh
        test -e asked || {{ touch asked; echo 'srun: error: {complaint}' >&2; exit 1; }}
        shift $(($# - 2)); exec "$@"
    """
    folder = project.write("bin/srun", srun, executable=True).parent
    project.write("bin/scancel", "#!/bin/sh\n", executable=True)
    plan = {"fleet": {"launcher": {"uses": "slurm"}}, "nodes": {"task": {"run": "true"}}}
    result = project.run(plan, env={"PATH": f"{folder}:{project.env['PATH']}"})
    assert (result.status == 0) == passes and complaint in result.stderr


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_cancel_or_a_kill_reaches_the_far_side_and_a_resume_goes_on(project, ending):
    project.write("plan.yaml", behind(project.agent_plan([usage(7), HOLD, answer()]), 'setsid -w sh -c "$*"'))
    process = start_until_held(project, "plan.yaml", log="task.1.stderr")
    assert eventually(lambda: json.loads(project.fleetrun("show", "--json").stdout)["usage"]["input_tokens"])
    getattr(process, ending)()
    process.communicate()
    assert eventually(lambda: not project.processes())
    result = project.fleetrun("resume", "--json", env=RELEASED)
    assert (result.status, result.report["usage"]["input_tokens"]) == (0, 14)


def test_a_time_limit_holds_there(project):
    assert project.run(behind({"nodes": {"task": {"run": HANG, "timeout": "200ms"}}})).error() == "TIMEOUT"


@pytest.mark.parametrize(
    "launcher, complaint",
    [
        ({}, "doesn't say how"),
        ({"uses": "command"}, "doesn't say how"),
        ({"uses": "slurm", "args": ["--time=5", "-n2"]}, "srun's -n2"),
        ({"uses": "slrum"}, "did you mean 'slurm'"),
        ({"uses": "command", "run": "ssh a", "partition": "p"}, "no meaning"),
    ],
)
def test_plan_errors(project, launcher, complaint):
    result = project.run({"fleet": {"launcher": launcher}, "nodes": {"a": {"run": "true"}}})
    assert result.status == 2 and not missing(result.stderr, complaint)
