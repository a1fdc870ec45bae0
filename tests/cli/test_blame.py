"""Blame: which agent and step `attribute` names in small made-up traces, and why."""

import json
import random

import pytest
from support import flatten

TASK = "How many trams ran on the harbour line last spring?"
CODE = "```python\nprint(count_trams(load('timetable.csv')))\n```"


def chat(*turns):
    return {"question": TASK, "history": [{"name": name, "content": text} for name, text in turns]}


def tool(name, output="ok", failed=False, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": output, "is_error": failed},
    ]


def edit(path, **keys):
    return tool("edit", path=path, **keys)


def run_tests(failed):
    return tool("bash", "1 failed" if failed else "all passed", failed, command="make test")


def coding(*calls):
    """Call number N, from 0, is at position 2N + 1."""
    task, answer = {"role": "user", "content": "Mend the widget."}, {"role": "assistant", "content": "Done."}
    return flatten([task, *calls, answer])


def attribute(project, *logs, **options):
    paths = [project.write(f"log-{number:03}.json", log).name for number, log in enumerate(logs)]
    result = project.fleetrun("attribute", "--json", *paths, **options)
    assert result.status == 0, result
    return [json.loads(line)["blame"] for line in result.stdout.splitlines()]


def suspects(blame):
    return [blame, *blame["runners_up"]]


def test_the_step_that_made_up_the_answer_is_blamed_not_the_one_that_passed_it_on(project):
    [blame] = attribute(project, chat(
        ("Lead", f"Our task is this. {TASK}"),
        ("Analyst", "I have no timetable, so I assume 14 trams a day for 92 days, which makes 1288 in all."),
        ("Checker", "I have gone through the sum once more, and I agree with it: the answer is 1288."),
    ))
    assert (blame["agent"], blame["step"]) == ("Analyst", 1)
    assert "it states figures that no earlier step gave" in blame["reasons"]


def test_code_that_fails_is_blamed_not_the_terminal(project):
    [blame] = attribute(project, chat(
        ("Lead", f"Our task is this. {TASK}"),
        ("Coder", CODE),
        ("Computer_terminal", "exitcode: 1 (execution failed)\n" + "Traceback 17 in Loader 44\n" * 40),
        ("Checker", "That did not work."),
        ("Computer_terminal", "There is no code for me to execute."),
    ))
    assert (blame["agent"], blame["step"]) == ("Coder", 1)
    assert "what it ran failed" in blame["reasons"]
    assert sorted(suspect["step"] for suspect in suspects(blame)) == [0, 1, 3]
    assert sum(suspect["confidence"] for suspect in suspects(blame)) == pytest.approx(1, abs=0.02)


READ = tool("read", "int width;", path="widget.c")
BROKE = "a command failed after this edit, and never passed again"


@pytest.mark.parametrize("calls, culprit, reason", [
    pytest.param(
        [READ, edit("a.c"), run_tests(False), edit("b.c"), run_tests(True), edit("c.c"), run_tests(True)],
        3, BROKE, id="broke"),
    pytest.param(
        [edit("a.c"), run_tests(True), edit("b.c"), run_tests(False), edit("c.c"), run_tests(True)],
        4, BROKE, id="mended-then-broke"),
    pytest.param(
        [READ, edit("a.c"), edit("b.c", failed=True), run_tests(True)], 1, BROKE, id="refused-edit"),
    pytest.param(
        [edit("a.c"), run_tests(False), edit("b.c"), READ],
        2, "it is the last edit, and nothing was run after it", id="untested"),
    pytest.param(
        [edit("a.c"), run_tests(False), READ, READ, READ, READ],
        3, "it starts a loop of the same call with the same result", id="loop"),
    pytest.param(
        [tool("get_order", id=7), tool("list_items"), tool("cancel_order", id=7), tool("get_user")],
        2, "it edits files, or calls a tool that may change things", id="unknown-tools"),
    pytest.param(
        [*(tool("read", path=f"{n}.c") for n in range(2000)), edit("a.c"), run_tests(True)],
        2000, BROKE, id="late-in-a-long-trace"),
])
def test_a_coding_agent(project, calls, culprit, reason):
    [blame] = attribute(project, coding(*calls))
    assert (blame["step"], blame["reasons"][0]) == (2 * culprit + 1, reason)


def test_a_call_that_gives_something_new_each_time_is_no_loop(project):
    polls = [tool("read", f"{n} of 5 done", path="log") for n in range(5)]
    [blame] = attribute(project, coding(edit("a.c"), run_tests(False), polls))
    assert blame["step"] == 1


def test_a_log_with_no_agent_has_no_blame(project):
    assert attribute(project, [{"role": "user", "content": "Is anybody there?"}]) == [None]


def test_steps_at_one_place_are_one_suspect(project):
    said, result = edit("a.c")
    [blame] = attribute(project, [{"role": "user", "content": "Go."}, {**said, "content": "Here."}, result])
    assert (blame["step"], blame["runners_up"]) == (1, [])


def random_chat(dice):
    texts = ["", CODE, TASK, "I assume 42 of them, in Lisbon.", "é ``", "Next 7 " * 400]
    turns = [(name, dice.choice(texts)) for name in ("Ann", "Bo", "Cy (thought)", "Cy (-> Bo)", "human")]
    turns += [("Terminal", "exitcode: 1"), ("Terminal", "exitcode: 0")]
    return chat(("Ann", "Hello."), *dice.choices(turns, k=dice.randrange(30)))


def test_suspects_are_agents_at_their_own_steps_whatever_they_are_called(project):
    dice = random.Random(7)
    logs = [random_chat(dice) for _ in range(100)]
    blames = attribute(project, *logs)
    for log, blame in zip(logs, blames, strict=True):
        found = suspects(blame)
        assert len({suspect["step"] for suspect in found}) == len(found) <= 4
        assert sum(suspect["confidence"] for suspect in found) <= 1.02
        for suspect in found:
            assert suspect["agent"] in ("Ann", "Bo", "Cy")
            assert log["history"][suspect["step"]]["name"].startswith(suspect["agent"])
            assert 1 <= len(set(suspect["reasons"])) == len(suspect["reasons"]) <= 3
    renamed = json.loads(json.dumps(logs).replace("Ann", "WebSurfer").replace("Cy", "Orchestrator"))
    again = attribute(project, *renamed, env={"LC_ALL": "C"})
    assert json.dumps(again).replace("WebSurfer", "Ann").replace("Orchestrator", "Cy") == json.dumps(blames)


def test_labels_in_a_log_change_nothing(project):
    log = chat(("Ann", "It is 12."), ("Bo", "It is 13."))
    labels = [("0", "Ann"), ("1", "Bo")]
    labelled = [{**log, "mistake_agent": name, "mistake_step": step} for step, name in labels]
    plain, *others = attribute(project, log, *labelled)
    assert others == [plain, plain]
