"""Which agent gets a node, with what model and effort, and how many it gets at once."""

import os

import pytest
from fleets import agent, chain, events, fleet_plan, job, jobs, most_at_once, passes_on, standings, takers

TELL = 'echo "$FLEETRUN_MODEL/$FLEETRUN_EFFORT"'
ROUTES = {
    "explore": {"agent": "b", "model": "by-role", "effort": "low"},
    "deep": {"agent": "c", "model": "by-category", "effort": "high"},
    "short": "c",
}


def team(project, names, **keys):
    return {name: agent(project, **keys) for name in names}


@pytest.mark.parametrize("keys, taker, told", [
    ({}, "a", "own/minimal"),
    ({"category": "short"}, "c", "own/minimal"),
    ({"category": "deep"}, "c", "by-category/high"),
    ({"role": "explore", "category": "deep"}, "b", "by-role/low"),
    ({"role": {"extends": "explore"}}, "b", "by-role/low"),
    ({"role": {"effort": "medium"}, "category": "deep"}, "c", "by-category/medium"),
    ({"role": "explore", "model": "mine", "effort": "max"}, "b", "mine/max"),
    ({"role": "explore", "agent": "a"}, "a", "own/low"),
])
def test_node_outranks_role_then_category_then_agent(project, keys, taker, told):
    agents = {name: agent(project, TELL, model="own", effort="minimal") for name in "abc"}
    result = project.run(fleet_plan(agents, {"task": job(**keys)}, routes=ROUTES))
    assert (result.node["agent"], result.output()) == (taker, told)
    assert f"{result.node['model']}/{result.node['effort']}" == told


def test_effort_that_the_node_did_not_ask_for_is_dropped_with_a_note(project):
    agents = {"a": agent(project, TELL, efforts=["low"])}
    result = project.run(fleet_plan(agents, {"task": job(role={"effort": "high"})}))
    assert result.output() == "/"
    assert "'high' was dropped" in result.node["note"] and "'high' was dropped" in result.stderr


def test_effort_of_a_node_selects_an_agent_that_offers_it(project):
    agents = {"a": agent(project, efforts=["low"]), "b": agent(project, efforts=["high"])}
    assert takers(project.run(fleet_plan(agents, {"task": job(effort="high")}))) == ["b"]


@pytest.mark.parametrize("keys, fleet, complaint", [
    ({"effort": "high"}, {}, "does not offer the effort 'high'"),
    ({"effort": "hihg"}, {}, "hihg"),
    ({"tags": ["gpu"]}, {}, "no agent has the tags"),
    ({"category": "depe"}, {"routes": {"deep": "a"}}, "'deep'"),
    ({}, {"routes": {"deep": "nobody"}}, "nobody"),
    ({}, {"routing": "fastest"}, "fastest"),
])
def test_work_that_cannot_be_routed_is_a_plan_error(project, keys, fleet, complaint):
    result = project.run(fleet_plan(team(project, "a", efforts=["low"]), {"task": job(**keys)}, **fleet))
    assert result.status == 2 and complaint in result.stderr


@pytest.mark.parametrize("keys, listed", [
    ({"agent": "a", "effort": "max"}, "agent 'a' offers: low, medium."),
    ({"agent": "gemini", "effort": "max"}, "agent 'gemini' offers: low, medium, high."),
    ({"effort": "max"}, "agent 'a' offers: low, medium; agent 'b' offers: high\n"),
    ({"agent": "a", "effort": "extreme"}, "agent 'a' offers: low, medium\n"),
    ({"effort": "extreme"}, "agent 'a' offers: low, medium; agent 'b' offers: high\n"),
    ({"verify": [{"review": {"criteria": "Tidy.", "agent": "b", "effort": "top"}}]}, "'b' offers: high\n"),
    ({"tags": ["gpu"]}, "'a' has: code, fast\n"),
])
def test_error_lists_what_the_agents_have(project, keys, listed):
    agents = {"a": agent(project, efforts=["medium", "low"], tags=["code", "fast"]),
              "b": agent(project, efforts=["high"])}
    result = project.run(fleet_plan(agents, {"task": job(**keys)}))
    assert result.status == 2 and listed in result.stderr, result


@pytest.mark.parametrize("own, route", [("extreme", "low"), ("low", "extreme")])
def test_unknown_effort_in_a_fleet_lists_the_agents_own(project, own, route):
    agents = {"a": agent(project, effort=own, efforts=["low"])}
    result = project.run(fleet_plan(agents, {"task": job()}, routes={"x": {"agent": "a", "effort": route}}))
    assert result.status == 2 and "agent 'a' offers: low\n" in result.stderr, result


def test_slots_not_cores_limit_agents(project):
    slots = min(len(os.sched_getaffinity(0)) + 2, 12)
    result = project.run(fleet_plan(team(project, "a", slots=slots), jobs(slots + 2)))
    assert (result.status, most_at_once(result)) == (0, slots)


@pytest.mark.parametrize("keys, arguments, most", [({}, [], 4), ({}, ["-j2"], 2), ({"slots": 1}, ["-j4"], 1)])
def test_lower_of_jobs_and_slots_holds(project, keys, arguments, most):
    result = project.run(fleet_plan(team(project, "a", **keys), jobs(5)), *arguments)
    assert (result.status, most_at_once(result)) == (0, most)


def test_node_that_waits_for_its_agent_holds_no_job(project):
    nodes = {**jobs(3, agent="a"), "other": job(agent="b")}
    result = project.run(fleet_plan(team(project, "ab", slots=1), nodes), "-j2")
    assert takers(result) == ["a", "b", "a", "a"]


def test_least_loaded_shares_work_in_proportion_to_slots(project):
    agents = {"a": agent(project, slots=2), "b": agent(project, slots=6)}
    assert sorted(takers(project.run(fleet_plan(agents, jobs(4))))) == list("abbb")


def test_round_robin_takes_agents_in_turn(project):
    result = project.run(fleet_plan(team(project, "abc"), chain(5), routing="round-robin"))
    assert takers(result) == list("abcab")


@pytest.mark.parametrize("routing, tags, taker", [
    ("tag", ["c"], "specialist"),
    ("tag", ["c", "docs"], "generalist"),
    ("tag", ["docs", "gpu"], "generalist"),
    ("least-loaded", ["c", "docs"], "generalist"),
])
def test_tags_choose_the_best_fit(project, routing, tags, taker):
    agents = {"plain": agent(project), "generalist": agent(project, tags=["c", "docs"]),
              "specialist": agent(project, tags=["c"])}
    assert takers(project.run(fleet_plan(agents, {"task": job(tags=tags)}, routing=routing))) == [taker]


def test_random_uses_each_agent_that_suits_and_no_other(project):
    agents = {**team(project, "ab", tags=["c"], slots=24), "unfit": agent(project)}
    assert set(takers(project.run(fleet_plan(agents, jobs(24, tags=["c"]), routing="random")))) == {"a", "b"}


@pytest.mark.parametrize("routing, later", [("adaptive", "good"), ("least-loaded", "bad")])
def test_only_adaptive_learns_from_earlier_runs(project, routing, later):
    agents = {"bad": agent(project, "echo wrong"), "good": agent(project, "echo right")}
    plan = fleet_plan(agents, {"task": job(verify=[{"matches": "right"}])}, routing=routing)
    assert [takers(project.run(plan)) for _ in range(2)] == [["bad"], [later]]


@pytest.mark.parametrize("tags, keys, expected", [
    ([], {}, "ab"),
    ([], {"agent": "a"}, "aa"),
    (["c"], {"agent": "a"}, "ab"),
    (["c"], {"agent": "a", "model": "mine"}, "aa"),
])
def test_repair_rotates_to_an_agent_that_may_stand_in(project, tags, keys, expected):
    nodes = {"task": job(verify=passes_on(2), repair=2, **keys)}
    result = project.run(fleet_plan(team(project, "ab", tags=tags), nodes))
    assert (result.status, takers(result)) == (0, list(expected))


def test_work_avoids_an_agent_that_keeps_crashing(project):
    agents = {"bad": agent(project, "exit 1"), "good": agent(project)}
    result = project.run(fleet_plan(agents, chain(5, allow_failure=True)))
    assert takers(result) == ["bad"] * 3 + ["good"] * 2
    assert standings(result) == [("tripped", 4)]


def test_wrong_answers_do_not_open_the_breaker(project):
    nodes = chain(3, allow_failure=True, verify=[{"matches": "never"}])
    result = project.run(fleet_plan(team(project, "ab"), nodes, breaker={"failures": 1}))
    assert (takers(result), standings(result)) == (list("aaa"), [])


def test_one_probe_after_the_cooldown_closes_the_breaker(project):
    nodes = {"first": job(allow_failure=True), **jobs(3, needs=["first"])}
    agents = {"a": agent(project, 'test "$FLEETRUN_NODE" != first')}
    result = project.run(fleet_plan(agents, nodes, breaker={"failures": 1, "cooldown": "300ms"}))
    started, finished = events(result, "attempt_started"), events(result, "attempt_finished")
    assert (result.status, standings(result)) == (0, [("tripped", 4), ("ready", 4)])
    assert started[1]["time"] - finished[0]["time"] > 250_000
    assert finished[1]["seq"] < started[2]["seq"] < started[3]["seq"] < finished[2]["seq"]


def test_three_failed_probes_stop_the_agent(project):
    agents = {"a": agent(project, "exit 1", slots=1)}
    result = project.run(fleet_plan(agents, jobs(6), breaker={"failures": 1, "cooldown": "20ms"}))
    causes = [node["error"].get("cause") for node in result.nodes.values()]
    assert (len(takers(result)), causes.count("down")) == (4, 2)
