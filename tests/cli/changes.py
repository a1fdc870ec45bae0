"""Tools for the tests that follow a change from an agent's workspace to the user's tree.

    plan = plan_of(project, backend, {"task": agent("echo new > a.txt", writes=["*.txt"])})
    assert files(project.run(plan)) == {"a.txt": "added"}
"""

from contextlib import contextmanager

from support import await_file, eventually


def agent(*attempts, **keys):
    """A node for plan_of(), whose stand-in takes these steps in each attempt and stops if one fails."""
    return {"attempts": [["set -e", steps] for steps in attempts], "prompt": "Mend the widget.", **keys}


def plan_of(project, backend, nodes, **keys):
    """A plan in which each agent() has a stand-in of its own, and all that writes does so on `backend`."""
    plan = {"concurrency": 4, "nodes": {}, **keys}
    for name, given in nodes.items():
        node = plan["nodes"][name] = dict(given)
        if "attempts" in node:
            agents = plan.setdefault("fleet", {"agents": {}})["agents"]
            agents[name] = project.stand_in(*node.pop("attempts"))
            node["agent"] = name
        if "agent" in node or "writes" in node:
            node["workspace"] = backend
    return plan


def task_plan(project, backend, *attempts, **keys):
    return plan_of(project, backend, {"task": agent(*attempts, **keys)})


def check(script, **keys):
    return {"run": ["sh", "-ec", script], **keys}


def fate(result, name="task"):
    """What became of a node's change."""
    return result.nodes[name]["changes"]["status"]


def files(result, name="task"):
    """Each path in a node's change, and what the node did to it."""
    listed = (result.nodes[name].get("changes") or {}).get("files", [])
    found = {item["path"]: item["change"] for item in listed}
    assert len(found) == len(listed), listed
    return found


def patch_of(result, name="task", attempt=1):
    return result.archive.files[f"patches/{name}.{attempt}.patch"].decode()


class Meeting:
    """A temporary folder beside the project, in which stand-ins and the test wait for each other."""

    def __init__(self, project):
        self.project = project
        self.folder = project.share("meeting")

    def tell(self, word):
        """A line of sh that leaves a word."""
        return f"touch {self.folder / word}"

    def wait_for(self, word):
        """A line of sh that fails unless somebody leaves the word."""
        return await_file(self.folder / word)

    def heard(self, word):
        return (self.folder / word).exists()

    @property
    def pause(self):
        """A line of sh that holds the run for the body of paused(), unless it is in a base run."""
        return f"if test $FLEETRUN_ATTEMPT != 0; then {self.tell('paused')}; {self.wait_for('go')}; fi"

    @contextmanager
    def paused(self, plan, *arguments):
        """Runs a plan as far as its `pause`, then the body, then the rest. Sets `result`."""
        self.project.write("plan.yaml", plan)
        process = self.project.start("plan.yaml", "--json", *arguments)
        try:
            eventually(lambda: self.heard("paused") or process.poll() is not None)
            if self.heard("paused"):
                yield
        finally:
            (self.folder / "go").touch()
            self.result = self.project.finish(process)
        assert self.heard("paused"), self.result
