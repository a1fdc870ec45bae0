"""Planners, reviewers and the judge, through each real CLI."""

import json
import shutil

import pytest
from support import REPOSITORY, missing
from teams import attempts
from workspaces import checkout

UNFINISHED = "    raise NotImplementedError"
ROUNDED_DOWN = "    return int(float(amount) * 100)"
EXACT = "    from decimal import Decimal\n    return int(Decimal(amount) * 100)"
TOTALS = """\
    from ledger.money import parse_cents
    totals = {}
    for row in rows:
        totals[row["category"]] = totals.get(row["category"], 0) + parse_cents(row["amount"])
    return totals"""
APPROVAL = json.dumps({"approve": True, "findings": []})


@pytest.fixture
def project(housed_project):
    return housed_project


def rejection(task, text):
    return json.dumps({"approve": False, "findings": [{"task": task, "text": text}]})


def task(module, *needs):
    return {"id": module, "goal": f"Finish {module}.py.", "needs": needs, "writes": [f"ledger/{module}.py"]}


@pytest.mark.parametrize("cli", ["claude", "codex"], indirect=True)
def test_a_rejection_in_the_team_example_reruns_only_the_named_task_and_its_dependents(project, model, cli):
    def rewrite(module, old, new):
        path = f"ledger/{module}.py"
        return cli.read(path), cli.edit(path, old, new), f"I wrote {module}."

    shutil.copytree(REPOSITORY / "examples/team", project.root, dirs_exist_ok=True)
    project.write("fleet.yaml", {"agents": {"coder": cli.entry()}})
    checkout(project)
    model.play(
        json.dumps({"tasks": [task("money"), task("totals", "money"), task("display")]}),
        *rewrite("money", UNFINISHED, ROUNDED_DOWN),
        *rewrite("totals", UNFINISHED, TOTALS),
        *rewrite("display", UNFINISHED, '    return f"{cents / 100:,.2f}"'),
        rejection("plan/money", "A float makes 0.29 into 28 cents."),
        *rewrite("money", ROUNDED_DOWN, EXACT),
        *rewrite("totals", UNFINISHED, TOTALS),
        APPROVAL,
    )
    # The mock has one script, so the agents take turns.
    result = project.fleetrun("plan.yaml", "-j1", "--json")
    assert result.status == 0, result.stderr
    assert attempts(result) == {
        **dict.fromkeys(["plan", "plan/display"], 1),
        **dict.fromkeys(["plan/money", "plan/totals", "tests", "review"], 2),
    }
    assert not missing(model.heard(10), "+" + ROUNDED_DOWN, "I wrote display.")
    assert "into 28 cents" in model.heard(11) and "into 28 cents" not in model.heard(14)
    assert "Since the last review" in model.heard(17)
    assert EXACT in project.read("ledger/money.py") and TOTALS in project.read("ledger/totals.py")


def test_a_review_check_sees_the_diff_and_its_findings_reach_the_repair(project, model, cli):
    project.write("widget.txt", "cracked\n")
    model.play(
        cli.shell("echo depat | rev > widget.txt"),
        "That should hold.",
        cli.read("widget.txt"),
        rejection("task", "Tape comes off."),
        cli.shell("echo glued > widget.txt"),
        "Now it holds.",
        APPROVAL,
    )
    result = project.run(cli.plan(verify=[{"review": "It lasts."}], repair=2))
    assert (result.output(), project.read("widget.txt")) == ("Now it holds.", "glued\n")
    assert not missing(model.heard(2), "It lasts.", "-cracked", "+taped")
    assert "Tape comes off." in model.heard(4) and "+glued" in model.heard(6)


def test_a_judge_with_no_tools_gives_its_opinion(project, model, cli):
    log = [{"role": "user", "content": "Total it."}, {"role": "assistant", "content": "It has 12 rows."}]
    project.write("log.json", log)
    project.write("fleet.yaml", {"agents": {"wise": cli.entry()}})
    label = {"code": "FM-2.3", "confidence": 0.7, "steps": [1], "reason": "it counted"}
    # With no `aside`, a request that offers no tools takes a turn too.
    model.play({"text": json.dumps({"step": 1, "signals": [label]}), "repeat": "forever"}, aside=None)
    result = project.fleetrun("attribute", "log.json", "--judge", "wise", "--fleet", "fleet.yaml", "--json")
    assert result.status == 0, result
    assert result.report["judge"]["primary"]["code"] == "FM-2.3"
    assert "It has 12 rows." in model.heard()
