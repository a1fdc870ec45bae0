"""The built-in roles, and roles that extend them."""

import pytest
from fleets import agent, fleet_plan, job
from support import answer, call

# Tools beyond read and search, the limit on calls, and whether it gives a verdict.
ROLES = {
    "worker": ("edit shell web", 500, False),
    "deep-worker": ("edit shell web", 2000, False),
    "planner": ("web", 200, False),
    "librarian": ("web", 300, False),
    "qa-executor": ("shell", 300, False),
    "team-lead": ("delegate", 300, False),
    "explore": ("", 300, False),
    "architecture-consultant": ("", 300, False),
    "synthesizer": ("", 200, False),
    "multimodal-looker": ("", 100, False),
    "reviewer": ("shell", 200, True),
    "code-reviewer": ("", 300, True),
    "plan-consultant": ("", 200, True),
    "plan-reviewer": ("", 200, True),
    "gate-reviewer": ("", 200, True),
}
APPROVAL = answer('{"approve": true, "findings": []}')
BASE = {"tools": ["read", "edit"], "writes": ["src"], "max_tool_calls": 9, "max_tokens": 9, "max_repeats": 3}


@pytest.mark.parametrize("role", ROLES)
def test_built_in_role_allows_exactly_its_tools(project, role):
    allowed = ["read", "search", *ROLES[role][0].split()]
    forbidden = [tool for tool in ("edit", "shell", "web", "delegate") if tool not in allowed]
    agents = {tool: agent(project, [call(tool), APPROVAL]) for tool in forbidden}
    agents["honest"] = agent(project, [[call(tool) for tool in allowed], APPROVAL])
    result = project.run(fleet_plan(agents, {name: job(agent=name, role=role) for name in agents}))
    expected = {"honest": None, **dict.fromkeys(forbidden, "ROLE_CONTRACT_VIOLATION")}
    assert {name: result.error(name) for name in agents} == expected


def test_only_reviewing_roles_need_a_verdict(project):
    result = project.run(fleet_plan({"a": agent(project)}, {role: job(role=role) for role in ROLES}))
    expected = {role: "VERIFY_FAILED" if reviews else None for role, (_, _, reviews) in ROLES.items()}
    assert {role: result.error(role) for role in ROLES} == expected


@pytest.mark.parametrize("role", ROLES)
def test_limit_of_a_built_in_role_cannot_be_raised(project, role):
    calls = ROLES[role][1]
    result = project.run_agent(answer(), role={"extends": role, "max_tool_calls": calls + 1})
    assert result.status == 2 and f"limit of {calls}\n" in result.stderr


def run_extended(project, keys):
    nodes = {"task": {"prompt": "Mend the widget.", "role": {"extends": "base", **keys}}}
    return project.run(fleet_plan({"a": agent(project, "cat")}, nodes, roles={"base": BASE}))


@pytest.mark.parametrize("keys", [
    {"tools": ["read", "shell"]}, {"writes": ["docs"]}, {"writes": ["**"]}, {"writes": ["src*"]},
    {"max_tool_calls": 10}, {"max_tokens": 10}, {"max_repeats": 4},
])
def test_extends_cannot_widen(project, keys):
    result = run_extended(project, keys)
    assert result.status == 2 and "may only narrow" in result.stderr


@pytest.mark.parametrize("keys", [BASE, {"tools": ["read"], "writes": ["src/*.c"], "max_repeats": 2}])
def test_extends_may_keep_or_narrow(project, keys):
    assert "Be brief." in run_extended(project, {**keys, "instructions": "Be brief."}).output()


def test_role_that_extends_a_reviewer_still_needs_a_verdict(project):
    assert project.run_agent(answer("fine"), role={"extends": "reviewer"}).error() == "VERIFY_FAILED"


def test_roles_that_extend_each_other_are_a_plan_error(project):
    roles = {"x": {"extends": "y"}, "y": {"extends": "x"}}
    result = project.run(fleet_plan({"a": agent(project)}, {"task": job()}, roles=roles))
    assert result.status == 2 and "extends itself" in result.stderr
