"""`fleetrun ask` runs one task with no plan, and `fleetrun prompt` shows a prompt without running it."""

import pytest
from fleets import agent, fleet_plan, job
from support import HANG, RELEASED, answer, call, missing


def ask(project, steps, *arguments, **options):
    project.write("fleet.yaml", {"agents": {"coder": agent(project, steps)}})
    return project.fleetrun("ask", "--fleet", "fleet.yaml", *arguments, **options)


def only_node(result):
    (node,) = result.nodes.values()
    return node


def test_stdout_is_the_answer_alone(project):
    result = ask(project, answer("42"), "How many?")
    assert (result.status, result.stdout) == (0, "42\n") and "passed" in result.stderr


def test_task_is_plain_text(project):
    task = 'Explain ${{ env.HOME }}, "quotes": and\n# é \U0001f600'
    assert ask(project, "cat", task).stdout.startswith(task)


def test_task_may_come_from_stdin(project):
    with project.write("task.txt", "From a file.").open() as task:
        assert ask(project, "cat", "-", stdin=task).stdout.startswith("From a file.")


def test_model_and_effort_reach_the_agent(project):
    flags = ["--agent", "coder", "--model", "m", "--effort", "low"]
    assert ask(project, 'echo "$FLEETRUN_MODEL/$FLEETRUN_EFFORT"', *flags, "Go.").stdout == "m/low\n"


def test_repaired_edit_lands(project):
    ask(project, 'echo "$FLEETRUN_ATTEMPT" > made', "--check", "grep 2 made", "--repair", "2", "Go.")
    assert project.read("made") == "2\n"


def test_failure_prints_no_answer_and_lands_nothing(project):
    result = ask(project, "touch made; echo done", "--check", "true", "--check", "false", "Go.")
    assert (result.status, result.stdout, project.has("made")) == (1, "", False)


@pytest.mark.parametrize("steps, flags, code", [
    ([call("edit"), answer()], ["--role", "explore"], "ROLE_CONTRACT_VIOLATION"),
    ("touch made", ["--writes", "src"], "ROLE_CONTRACT_VIOLATION"),
    (HANG, ["--timeout", "100ms"], "TIMEOUT"),
])
def test_flags_limit_the_agent(project, steps, flags, code):
    assert only_node(ask(project, steps, *flags, "--json", "Go."))["error"]["code"] == code


def test_asked_task_can_be_resumed(project):
    assert ask(project, 'test -n "$RELEASED" && cat', "Go on.").status == 1
    assert only_node(project.fleetrun("resume", "--json", env=RELEASED))["output"].startswith("Go on.")


@pytest.mark.parametrize("arguments, complaint", [
    (["Go."], "no agent is named"), (["--agent", "nobody", "Go."], "nobody"), ([], "TASK"),
])
def test_ask_needs_a_task_and_an_agent(project, arguments, complaint):
    result = project.fleetrun("ask", *arguments)
    assert result.status == 2 and complaint in result.stderr and not project.has(".fleetrun")


def test_prompt_is_what_the_agent_gets(project):
    plan = project.agent_plan("cat", role="worker", writes=["src"], prompt="Mend ${{ params.what }}.")
    sent = project.run({**plan, "params": {"what": "it"}}, "-p", "what=the gear").output()
    assert project.fleetrun("prompt", "plan.yaml", "task", "-p", "what=the gear").stdout == sent + "\n"


def test_prompt_runs_nothing_masks_secrets_and_marks_what_a_run_supplies(project):
    task = job(needs=["first"], prompt="Use ${{ env.MY_TOKEN }} on ${{ needs.first.json.tag }}.")
    project.write("plan.yaml", fleet_plan({"a": agent(project)}, {"first": {"run": "touch x"}, "task": task}))
    result = project.fleetrun("prompt", "plan.yaml", "task", env={"MY_TOKEN": "hush-hush-hush"})
    assert not missing(result.stdout, "Use ***", "${{ needs.first.json.tag }}", "${{ needs.first.output }}")
    assert not project.has("x") and not project.has(".fleetrun")


@pytest.mark.parametrize("node, complaint", [("tsak", "did you mean 'task'"), ("first", "is a command")])
def test_prompt_needs_an_agent_node(project, node, complaint):
    project.write("plan.yaml", fleet_plan({"a": agent(project)}, {"first": {"run": "true"}, "task": job()}))
    result = project.fleetrun("prompt", "plan.yaml", node)
    assert result.status == 2 and complaint in result.stderr
