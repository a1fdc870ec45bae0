"""A fleet's `budget` caps a run, and the plan's own can only lower it."""

import pytest

from support import answer, usage


@pytest.mark.parametrize("fleets, plans, error", [
    ({"tokens": 50}, None, "BUDGET_EXCEEDED"),
    ({"tokens": 50}, {"tokens": 500}, "BUDGET_EXCEEDED"),
    ({"tokens": 500}, {"tokens": 50}, "BUDGET_EXCEEDED"),
    ({"cost": 1}, {"tokens": 500}, "BUDGET_EXCEEDED"),
    ({"cost": 3, "tokens": 500}, None, None),
])
def test_the_lower_cap_holds(project, fleets, plans, error):
    plan = project.agent_plan([usage(100, cost=2), answer()])
    plan["fleet"]["budget"] = fleets
    assert project.run({**plan, **({"budget": plans} if plans else {})}).error() == error
