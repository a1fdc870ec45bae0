"""Caps on tokens and cost: each attempt reserves its share, and all attempts draw on one sum."""

import pytest
from fleets import RESUME, agent, chain, events, fleet_plan, job, jobs, most_at_once, passes_on, takers
from support import HANG, HOLD, RELEASED, answer, start_until_held, usage

EITHER = pytest.mark.parametrize("unit", ["cost", "tokens"])


def spend(amount):
    """As much of either unit."""
    return usage(amount, cost=amount)


def capped(project, steps, nodes, **budget):
    return {**fleet_plan({"a": agent(project, steps)}, nodes), "budget": budget}


def reserved(result, unit):
    return [event["data"][unit] for event in events(result, "attempt_started")]


@EITHER
def test_attempt_is_stopped_past_its_budget_and_not_repaired(project, unit):
    result = project.run_agent([spend(6), spend(5), HANG], budget={unit: 10}, repair=3, retries=1)
    assert (result.error(), result.node["repair"]["stop_reason"]) == ("BUDGET_EXCEEDED", "budget")
    assert result.stopped_early and len(takers(result)) == 1


def test_exactly_the_cap_passes(project):
    steps = [usage(4, 1, cost=0.1), usage(4, 1, cost=0.2), answer()]
    assert project.run(capped(project, steps, jobs(1), cost=0.3, tokens=10)).status == 0


@EITHER
def test_default_share_is_an_equal_part_of_what_is_left(project, unit):
    result = project.run(capped(project, [spend(10), answer()], chain(3), **{unit: 90}))
    assert reserved(result, unit) == [30, 40, 70]


@pytest.mark.parametrize("options", [(), ("-j1",), ("-j3",)])
def test_nodes_that_their_baseline_passes_take_no_share(project, options):
    nodes = jobs(8, baseline="skip", verify=passes_on(0))
    nodes["n0"]["verify"] = nodes["n1"]["verify"] = passes_on(1)
    result = project.run(capped(project, [spend(40), answer()], nodes, cost=90), *options)
    assert (result.status, result.report["usage"]["cost"]) == (0, 80)


@EITHER
def test_attempt_waits_for_what_running_ones_may_give_back(project, unit):
    result = project.run(capped(project, [spend(1), answer()], jobs(4, budget={unit: 10}), **{unit: 25}))
    assert (result.status, most_at_once(result)) == (0, 2)


@EITHER
def test_attempt_that_does_not_fit_never_starts(project, unit):
    result = project.run(capped(project, [spend(10), answer()], jobs(3, budget={unit: 10}), **{unit: 25}))
    assert [result.error(name) for name in result.nodes] == [None, None, "BUDGET_EXCEEDED"]
    assert (result.status, len(takers(result)), result.report["usage"]["cost"]) == (1, 2, 20)


@EITHER
def test_repairs_and_resumes_draw_on_one_sum(project, unit):
    nodes = {"task": job(budget={unit: 10}, verify=passes_on(3), repair=3)}
    plan = capped(project, [spend(10), answer()], nodes, **{unit: 25})
    for result in project.run(plan), project.fleetrun(*RESUME):
        assert (result.error(), len(takers(result))) == ("BUDGET_EXCEEDED", 2)
    project.write("plan.yaml", {**plan, "budget": {unit: 30}})
    result = project.fleetrun(*RESUME)
    assert (result.status, result.node["attempts"], result.report["usage"]["cost"]) == (0, 3, 30)


@EITHER
def test_reviewer_draws_on_the_same_sum(project, unit):
    nodes = {"work": job(budget={unit: 10}), "task": job(needs=["work"], role="reviewer", budget={unit: 10})}
    result = project.run(capped(project, [spend(10), answer()], nodes, **{unit: 15}))
    assert (result.error("work"), result.error()) == (None, "BUDGET_EXCEEDED")


@EITHER
def test_unknown_spending_uses_up_its_reservation(project, unit):
    result = project.run(capped(project, answer(), chain(3, budget={unit: 10}), **{unit: 25}))
    assert [result.error(name) for name in result.nodes] == [None, None, "BUDGET_EXCEEDED"]
    assert result.report["usage"]["cost"] is None


def test_attempt_that_its_provider_turned_away_is_not_charged(project):
    agents = {"a": agent(project, {"type": "error", "status": 401}), "b": agent(project)}
    result = project.run({**fleet_plan(agents, jobs(1)), "budget": {"cost": 2}})
    assert (result.status, reserved(result, "cost")) == (0, [2, 2])


def test_price_turns_tokens_into_cost(project):
    coder = agent(project, [usage(1_000_000, 500_000, cost=99), answer()], price={"input": 2, "output": 8})
    assert project.run(fleet_plan({"a": coder}, jobs(1))).report["usage"]["cost"] == 6


@pytest.mark.parametrize("coder, budget, status", [
    ({"uses": "command", "run": ["cat"]}, {"cost": 1}, 2),
    ({"uses": "command", "run": ["cat"]}, {"tokens": 1}, 0),
    ({"uses": "codex"}, {"cost": 1}, 2),
    ({"uses": "codex", "price": {"input": 1, "output": 1}}, {"cost": 1}, 0),
    ({"uses": "claude"}, {"cost": 1}, 0),
])
def test_cost_cap_on_an_unpriced_agent_is_a_plan_error(project, coder, budget, status):
    on_node = fleet_plan({"a": coder}, jobs(1, budget=budget))
    for plan in on_node, {**fleet_plan({"a": coder}, jobs(1)), "budget": budget}:
        project.write("plan.yaml", plan)
        result = project.fleetrun("prompt", "plan.yaml", "n0")  # loads the plan, and starts no agent
        assert (result.status, "cannot be known" in result.stderr) == (status, status == 2)


@pytest.mark.parametrize("budget", [5, {}, {"cost": 0}, {"cost": -1}, {"cost": "nan"}, {"tokens": 0}])
def test_budget_that_caps_nothing_is_a_plan_error(project, budget):
    result = project.run_agent(answer(), budget=budget)
    assert result.status == 2 and "plan.yaml:" in result.stderr


@pytest.mark.parametrize("steps, left", [([spend(4)], 25 - 4 - 4), ([], 25 - 10)])
def test_interrupted_attempt_stays_charged_on_resume(project, steps, left):
    nodes = {"task": job(budget={"cost": 10}), "rest": job(needs=["task"])}
    project.write("plan.yaml", capped(project, [steps, HOLD, spend(0), answer()], nodes, cost=25))
    process = start_until_held(project, "plan.yaml", log="task.1.stderr")
    process.terminate()
    project.finish(process)
    assert reserved(project.fleetrun(*RESUME, env=RELEASED), "cost") == [10, 10, left]


def test_baseline_reserves_nothing(project):
    nodes = jobs(1, budget={"cost": 10}, baseline="skip", verify=[{"run": "true"}])
    result = project.run(capped(project, answer(), nodes, cost=1))
    assert (result.status, result.nodes["n0"]["attempts"]) == (0, 0)
