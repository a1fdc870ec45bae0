"""`uses: command` agents: what they are given, and how their output is read."""

import json

import pytest

from support import HANG, MIB, answer, call, eventually, message, missing, say, usage


def test_text_agent_answers_on_stdout(project):
    result = project.run_agent([say("first"), "echo noise >&2", say("second")])
    assert result.output() == "first\nsecond"
    assert (result.node["agent"], result.node["attempts"]) == ("coder", 1)


def test_text_agent_may_print_what_looks_like_an_event(project):
    line = json.dumps(answer("inner"))
    assert project.run_agent([say(line)]).output() == line


def test_agent_is_told_where_it_stands(project):
    result = project.run_agent(["echo $FLEETRUN_RUN $FLEETRUN_NODE $FLEETRUN_ATTEMPT $OWN"], env={"OWN": "x"})
    assert result.output().split() == [result.report["run"], "task", "1", "x"]


def test_accepted_edit_reaches_a_command_that_needs_it(project):
    plan = project.agent_plan(["echo mended > widget", say("done")], verify=[{"file": "widget"}])
    plan["nodes"]["use"] = {"run": "cat widget", "needs": ["task"]}
    assert project.run(plan).output("use") == "mended"


ANSWERS = {
    "answer": ([message("thinking"), call("read"), answer("final")], "final"),
    "answer before a message": ([answer("final"), message("bye")], "final"),
    "closing message": ([message("thinking"), call("read"), message("closing")], "closing"),
    "escapes": ([answer('"naïve"\n\t🙂')], '"naïve"\n\t🙂'),
    "line in pieces": ([usage(1), "printf '{\"type\":\"ans'; sleep 0.05", say('wer","text":"one"}')], "one"),
    "no last newline": ([usage(1), f"printf %s '{json.dumps(answer('end'))}'"], "end"),
    "CRLF": ([usage(1), say(json.dumps(answer("end")) + "\r")], "end"),
    "noise between events": ([say("Loading..."), say(""), say("[1]"), {"type": "new"}, answer("x")], "x"),
    "long line": ([call("read", output="x" * 300_000), answer("end")], "end"),
}


@pytest.mark.parametrize("steps, output", ANSWERS.values(), ids=ANSWERS)
def test_answer_of_an_event_agent(project, steps, output):
    assert project.run_agent(steps).output() == output


ERRORS = {
    "text agent exits": ([say("done"), "exit 3"], "EXIT_NONZERO"),
    "event agent exits after its answer": ([answer(), "exit 3"], "EXIT_NONZERO"),
    "killed": ([message("working"), "kill -KILL $$"], "EXIT_NONZERO"),
    "only usage": ([usage(5)], "AGENT_ERROR"),
    "ends on a tool": ([message("let me look"), call("read")], "AGENT_ERROR"),
    "torn tool call": ([say('{"type": "tool_call", "tool": "sh'), answer()], "AGENT_ERROR"),
}


@pytest.mark.parametrize("steps, code", ERRORS.values(), ids=ERRORS)
def test_bad_ending_is_not_saved_by_passing_checks(project, steps, code):
    result = project.run_agent(steps, verify=[{"run": "true"}])
    assert (result.status, result.error()) == (1, code)


def test_agent_that_cannot_start(project):
    plan = project.agent_plan([])
    plan["fleet"]["agents"]["coder"]["run"] = ["./no-such-agent"]
    result = project.run(plan)
    assert result.error() == "SPAWN_FAILED"
    assert "no-such-agent" in result.node["error"]["message"]


def test_agent_that_hangs_is_timed_out(project):
    result = project.run_agent([message("working"), HANG], timeout="300ms")
    assert result.error() == "TIMEOUT"
    assert result.stopped_early
    assert eventually(lambda: not project.processes())


def test_usage_adds_up_over_events_and_nodes(project):
    plan = project.agent_plan([usage(100, 10, cost=0.25), usage(20, 2, cost=0.5), answer()])
    plan["nodes"]["again"] = plan["nodes"]["task"]
    total = project.run(plan).report["usage"]
    assert (total["input_tokens"], total["output_tokens"], total["cost"]) == (240, 24, 1.5)


@pytest.mark.parametrize("steps", [[usage(100, 10), answer()], [say("done")]], ids=["events", "text"])
def test_unknown_cost_is_null_not_zero(project, steps):
    assert project.run_agent(steps).report["usage"]["cost"] is None


def test_fleet_option_replaces_the_fleet_of_the_plan(project):
    project.write("other.yaml", {"agents": {"coder": project.stand_in([say("other")])}})
    assert project.run(project.agent_plan([say("own")]), "--fleet", "other.yaml").output() == "other"


def test_prompt_holds_the_contract_of_the_role(project):
    role = {"instructions": "Measure twice.", "tools": ["read", "search"], "max_tool_calls": 37,
            "max_tokens": 913, "max_repeats": 29}
    prompt = project.run_agent(["cat"], role=role).output()
    wanted = ["Mend the widget.", "Measure twice.", "read", "search", "37", "913", "29"]
    assert missing(prompt, *wanted) == []


def test_prompt_holds_the_outputs_of_needs_marked_as_data(project):
    plan = project.agent_plan(["cat"], needs=["survey"])
    plan["nodes"]["unrelated"] = {"run": "echo beside the point"}
    plan["nodes"]["survey"] = {"run": "echo the hinge is loose"}
    prompt = project.run(plan).output()
    assert "the hinge is loose" in prompt and "survey" in prompt
    assert "data" in prompt
    assert "beside the point" not in prompt


def test_prompt_file_is_the_prompt(project):
    project.write("task.md", "Oil the hinge.\nThen 'test' it: $PATH *.\n")
    plan = project.agent_plan(["cat"], prompt_file="task.md")
    del plan["nodes"]["task"]["prompt"]
    assert "Oil the hinge.\nThen 'test' it: $PATH *." in project.run(plan).output()


@pytest.mark.parametrize(
    "step, echoed", [("cat", True), ("echo unread", False), ("exec <&-; sleep 0.05; echo closed", False)]
)
def test_prompt_larger_than_a_pipe_blocks_nobody(project, step, echoed):
    prompt = "word " * (MIB // 10) + "end"
    assert (prompt in project.run_agent([step], prompt=prompt).output()) == echoed
