"""A provider's fault is no wrong answer, and an agent's key is its own."""

import pytest
from fleets import RESUME, agent, chain, events, fleet_plan, job, jobs, passes_on, standings, takers
from support import HANG, RELEASED, answer, message, say

KEY = "sk-not-a-real-key-0123"


def fault(status, text="no", **more):
    return {"type": "error", "status": status, "text": text, **more}


def only_if(condition, *steps):
    return [f"if {condition}; then", *steps, "exit 1; fi"]


def once(project, name, *steps):
    """Steps that fail the first agent to reach them. The mark outlives views, in a shared folder."""
    return only_if(f"mkdir {project.share() / name} 2>/dev/null", *steps)


@pytest.mark.parametrize("status, text, cause", [
    (429, "slow down", "rate_limit"),
    (429, "You exceeded your current quota. Please retry in 2s", "rate_limit"),
    (529, "busy", "overload"),
    (0, "connection refused", "unreachable"),
])
def test_passing_fault_is_retried_unasked(project, status, text, cause):
    result = project.run_agent([once(project, "met", fault(status, text)), answer()])
    assert (result.output(), result.node["attempts"]) == ("done", 1)
    assert [event["kind"] for event in events(result, "provider_fault")] == [cause]


def test_fault_uses_no_repair_attempt_and_keeps_the_evidence(project):
    repair = [once(project, "met", fault(429)), "touch mended", answer()]
    result = project.run_agent(answer(), repair, verify=passes_on(2), repair=2)
    assert [event["number"] for event in events(result, "attempt_started")] == [1, 2, 2]
    assert result.node["repair"]["rescued"] and b"try 1" in result.archive.under("prompts")[-1]


def test_retry_after_is_honoured(project):
    result = project.run_agent([once(project, "met", fault(429, retry_after=1)), answer()])
    waited = events(result, "attempt_started")[1]["time"] - events(result, "provider_fault")[0]["time"]
    assert result.status == 0 and waited > 900_000


def test_rate_limit_halves_the_slots_and_they_grow_back(project):
    coder = agent(project, [once(project, "met", fault(429)), answer()], slots=4)
    result = project.run(fleet_plan({"a": coder}, chain(3)))
    assert standings(result) == [("throttled", 2), ("throttled", 3), ("ready", 4)]


def test_fault_that_the_agent_gets_over_fails_nothing(project):
    result = project.run_agent([fault(429), message("back"), answer()])
    assert (result.output(), takers(result)) == ("done", ["coder"])


def test_bad_request_is_no_fault_of_the_provider(project):
    result = project.run_agent([fault(400, "too long"), answer()])
    assert (result.error(), takers(result)) == ("AGENT_ERROR", ["coder"])
    assert "cause" not in result.node["error"]


def test_endless_overload_gives_up_and_leaves_the_run_resumable(project):
    result = project.run_agent([only_if('test -z "$RELEASED"', fault(503)), answer()])
    assert (result.node["error"]["cause"], len(takers(result)), result.mode()) == ("overload", 5, None)
    assert project.fleetrun(*RESUME, env=RELEASED).output() == "done"


@pytest.mark.parametrize("status, text, cause", [
    (401, "who?", "auth"), (402, "pay", "quota"), (429, "insufficient_quota", "quota"),
])
def test_lasting_fault_stops_the_agent_at_once_until_a_resume(project, status, text, cause):
    coder = agent(project, [only_if('test -z "$RELEASED"', fault(status, text), HANG), answer()], slots=1)
    result = project.run(fleet_plan({"a": coder}, jobs(3, retries=2, repair=3)))
    assert result.status == 1 and result.stopped_early and takers(result) == ["a"]
    assert [node["error"]["cause"] for node in result.nodes.values()] == [cause] * 3
    assert set(project.fleetrun(*RESUME, env=RELEASED).statuses.values()) == {"passed"}


def test_resume_goes_on_with_the_repair_that_was_turned_away(project):
    repair = [only_if('test -z "$RELEASED"', fault(401)), answer()]
    assert project.run_agent(answer(), repair, verify=passes_on(2), repair=2).error() == "AGENT_ERROR"
    result = project.fleetrun(*RESUME, env=RELEASED)
    assert [event["number"] for event in events(result, "attempt_started")] == [1, 2, 2]
    assert result.status == 0


def test_work_moves_from_a_stopped_agent_to_another(project):
    result = project.run(fleet_plan({"a": agent(project, fault(401)), "b": agent(project)}, chain(2)))
    assert (result.status, takers(result)) == (0, list("abb"))


def test_key_reaches_its_own_agent_and_nothing_else(project):
    tell = 'echo "[$DOOR]"'
    agents = {"owner": agent(project, tell, key_env="DOOR"), "other": agent(project, tell)}
    unseen = [{"run": ["sh", "-c", 'test -z "$DOOR"']}]
    nodes = {name: job(agent=name, verify=unseen) for name in agents}
    result = project.run(fleet_plan(agents, nodes), env={"DOOR": KEY})
    assert (result.output("owner"), result.output("other")) == ("[***]", "[]")
    assert not any(KEY.encode() in content for content in result.archive.files.values())


def test_missing_key_stops_the_agent_before_it_starts(project):
    result = project.run(fleet_plan({"a": agent(project, say("ran"), key_env="DOOR")}, {"task": job()}))
    assert result.node["error"]["cause"] == "auth" and "DOOR is not set" in result.node["error"]["message"]
    assert not result.node.get("output")
    assert project.fleetrun(*RESUME, env={"DOOR": KEY}).output() == "ran"


def test_key_given_in_place_of_its_name_is_refused_and_not_shown(project):
    result = project.run(fleet_plan({"a": agent(project, key_env=KEY)}, jobs(1)))
    assert result.status == 2 and "key_env" in result.stderr and KEY not in result.console
