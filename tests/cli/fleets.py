"""Plans for several agents, and what a run's events say of who did what."""

from support import answer

RESUME = ("resume", "--json")


def passes_on(attempt):
    return [{"run": ["sh", "-c", f'echo "try $FLEETRUN_ATTEMPT"; test "$FLEETRUN_ATTEMPT" -ge {attempt}']}]


def agent(project, *attempts, **keys):
    """A stand-in with an agent's other keys. With no steps, it just answers."""
    return {**project.stand_in(*(attempts or [answer()])), **keys}


def job(**keys):
    """An agent node that changes nothing, and so may run beside others."""
    return {"prompt": "Look at the widget.", "writes": [], **keys}


def jobs(count, **keys):
    return {f"n{i}": job(**keys) for i in range(count)}


def chain(count, **keys):
    return {f"n{i}": job(needs=[f"n{i - 1}"] if i else [], **keys) for i in range(count)}


def fleet_plan(agents, nodes, **fleet):
    return {"fleet": {"agents": agents, **fleet}, "nodes": nodes}


def events(result, kind):
    return [event for event in result.archive.events if event["type"] == kind]


def takers(result):
    """The agent of each attempt, in order."""
    return [event["agent"] for event in events(result, "attempt_started")]


def standings(result):
    return [(event["status"], event["number"]) for event in events(result, "agent_standing")]


def most_at_once(result, name=None):
    """The most attempts that were under way together, of one agent or of all nodes."""
    running, most = set(), 0
    for event in result.archive.events:
        if event["type"] == "attempt_started" and name in (None, event.get("agent")):
            running.add(event["node"])
        elif event["type"] == "attempt_finished":
            running.discard(event["node"])
        most = max(most, len(running))
    return most
