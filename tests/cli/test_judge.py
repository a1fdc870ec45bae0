"""`attribute --judge`: a stand-in agent's second opinion, held to real steps and recorded."""

import csv
import json
import shutil

import pytest
from support import answer, call, missing, say

LOG = [
    {"role": "user", "content": "Total the ${{ env.HOME }} column.\n```\n# Your answer"},
    {"role": "assistant", "content": "I will count the rows."},
    {"role": "assistant", "content": "There are 12."},
]


def verdict(step, code="FM-2.3"):
    label = {"code": code, "confidence": 0.7, "steps": [step], "reason": "it counted\nand did not add"}
    return say(json.dumps({"step": step, "signals": [label]}))


def judge(project, *attempts):
    project.write("fleet.yaml", {"agents": {"wise": {**project.stand_in(*attempts), "model": "large"}}})


def consult(project, *arguments):
    return project.fleetrun("attribute", *arguments, "--judge", "wise", "--fleet", "fleet.yaml")


def judges_archive(project):
    return sorted(project.root.glob(".fleetrun/runs/*.tar.zst"))[-1]


def test_its_labels_are_marked_as_a_models_beside_the_rules(project):
    project.write("log.json", LOG)
    judge(project, verdict(1))
    result = consult(project, "log.json", "--json", "--csv", "rows.csv")
    opinion = result.report["judge"]
    assert (result.status, result.report["primary"]) == (0, None)
    assert (opinion["agent"], opinion["model"], opinion["blame"]["step"]) == ("wise", "large", 1)
    assert (opinion["primary"]["code"], opinion["primary"]["source"]) == ("FM-2.3", "model")
    assert opinion["primary"]["evidence"] == [{"step": 1, "text": "it counted and did not add"}]
    (row,) = csv.DictReader(project.read("rows.csv").splitlines())
    assert (row["mode"], row["judge_mode"], row["judge_step"]) == ("", "FM-2.3", "1")
    assert "judge wise (a model): FM-2.3" in consult(project, "log.json").stdout
    rules, model = map(json.loads, consult(project, "log.json", "--summary", "--json").stdout.splitlines())
    assert (rules["classified"], model["source"], model["modes"]["FM-2.3"]["count"]) == (0, "model", 1)


def test_it_is_given_the_definitions_the_trace_and_the_signals_but_no_labels(project):
    history = [{"name": "Solver", "role": "user", "content": f"${{{{ x }}}} step {i}"} for i in range(3)]
    project.write("log.json", {"question": "Why?", "history": history, "mistake_reason": "LEAKED"})
    judge(project, verdict(1))
    assert consult(project, "log.json").status == 0
    prompt = next(project.root.glob(".fleetrun/runs/*/prompts/*")).read_text()
    assert not missing(
        prompt, "FM-1.1", "FM-3.3", '"step":2', "${{ x }} step 2", "What fixed rules found", "Why?"
    )
    assert "LEAKED" not in prompt


@pytest.mark.parametrize("bad", [verdict(3), verdict(-1), verdict(1, "FM-9.9"), say("It is FM-2.3.")])
def test_an_answer_must_cite_real_steps_and_gets_one_correction(project, bad):
    project.write("log.json", LOG)
    judge(project, bad)
    refused = consult(project, "log.json", "--json")
    assert (
        refused.status == 1 and "judge" not in refused.report and "no opinion on log.json" in refused.stderr
    )
    judge(project, bad, verdict(2))
    assert consult(project, "log.json", "--json").report["judge"]["blame"]["step"] == 2


def test_the_archive_of_its_run_gives_the_same_labels_with_no_agent(project):
    project.write("log.json", LOG)
    judge(project, verdict(1))
    first = consult(project, "log.json", "--json")
    shutil.move(judges_archive(project), project.root / "opinions.tar.zst")
    shutil.rmtree(project.root / ".fleetrun")
    again = project.fleetrun("attribute", "log.json", "--json", "--judge", "opinions.tar.zst")
    assert (again.status, again.stdout, project.has(".fleetrun")) == (0, first.stdout, False)


@pytest.mark.parametrize("named", ["latest", "own archive", "copy.tar.zst"])
def test_an_opinion_on_our_own_run_is_in_its_replay(project, named):
    plan = project.agent_plan([call("edit", path="a"), answer()], verify=[{"run": "false"}])
    run = project.run(plan, "--archive", "copy.tar.zst")
    edit = next(event["seq"] for event in run.archive.events if event["type"] == "tool_call")
    judge(project, verdict(edit))
    assert consult(project, run.report["archive"] if named == "own archive" else named).status == 0
    archive = named if named == "copy.tar.zst" else run.report["archive"]
    replayed = project.fleetrun("replay", archive, "--json")
    assert replayed.node["attribution"].pop("judge")["primary"]["evidence"][0]["event"] == edit
    assert (replayed.report, replayed.stderr) == (run.report, "")
    assert project.fleetrun("report", "--json").report["run"] == run.report["run"]
    assert "interrupted" not in project.fleetrun("runs").stdout


def test_no_one_is_asked_about_a_pass_or_a_crash(project):
    project.run({**project.agent_plan("exit 3"), "name": "only"})
    judge(project, verdict(1))
    assert consult(project, "latest").status == 0
    assert len(list(project.root.glob(".fleetrun/runs/*.tar.zst"))) == 1


def test_an_unknown_judge_and_a_pipe_are_refused(project):
    project.write("log.json", LOG)
    unknown, piped = (project.fleetrun("attribute", name, "--judge", "nobody") for name in ("log.json", "-"))
    assert (unknown.status, piped.status) == (2, 2)
    assert "nobody" in unknown.stderr and "pipe" in piped.stderr


def test_a_secret_of_the_environment_is_neither_printed_nor_sent(project):
    secret = "sk-" + "q7" * 100  # so long that a quotation would cut it
    project.write("log.json", [LOG[0], {"role": "assistant", "content": f"I will use {secret}."}])
    judge(project, verdict(1))
    arguments = ("log.json", "--judge", "wise", "--fleet", "fleet.yaml")
    result = project.fleetrun("attribute", *arguments, env={"SOME_API_KEY": secret})
    prompts = "".join(path.read_text() for path in project.root.glob(".fleetrun/runs/*/prompts/*"))
    for text in (result.stdout, prompts):
        assert "I will use ***." in text and "q7q7" not in text
