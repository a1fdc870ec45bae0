"""Random graphs of workers, commands, planners and reviewers end, and land only what was last approved."""

import os
import random
import time

import pytest
from changes import agent, plan_of
from teams import APPROVE, reviewer, tasks, verdict

SEEDS = int(os.environ.get("TEAM_SEEDS", 12))
# Each attempt leaves a mark that no other does.
WORK = 'cat /proc/sys/kernel/random/uuid > "work-$(echo $FLEETRUN_NODE | tr / -)"'


def random_node(pick, earlier):
    keys = {"needs": pick.sample(earlier, min(len(earlier), pick.randint(0, 2)))}
    answers = [
        pick.choice([APPROVE, verdict(False), verdict(False, **{pick.choice(earlier or ["x"]): "No."})])
        for _ in range(3)
    ]
    kind = pick.choice(["worker"] * 3 + ["reviewer"] * 3 + ["command", "reviewed", "planner", "trials"])
    if kind == "command":
        return {"run": pick.choice(["true"] * 5 + ["false"]), **keys}
    if kind == "reviewer":
        return reviewer(
            *[["grep -H . work-* >&2 || true", answer] for answer in answers],
            revise=pick.randint(0, 2),
            **keys,
        )
    if kind == "planner":
        return agent(tasks({"id": "a"}, {"id": "b", "needs": ["a"]}), expand={"agent": "hand"}, **keys)
    if kind == "reviewed":
        keys.update(verify=[{"review": {"criteria": "Good.", "agent": "critic"}}], repair=2)
    if kind == "trials":
        keys.update(trials=2)
    return agent(WORK, writes=[pick.choice(["work-*", f"work-n{len(earlier)}"])], **keys)


def ancestors(nodes, name):
    return {found for need in nodes[name]["needs"] for found in {need} | ancestors(nodes, need)}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_what_lands_is_what_every_reviewer_after_it_last_saw(project, seed):
    pick, nodes = random.Random(seed), {}
    for index in range(8):
        nodes[f"n{index}"] = random_node(pick, list(nodes))
    plan = plan_of(
        project,
        "auto",
        nodes,
        concurrency=pick.randint(1, 4),
        fleet={
            "agents": {"hand": project.stand_in(WORK), "critic": project.stand_in(verdict(False), APPROVE)}
        },
    )
    project.write("plan.yaml", plan)
    process = project.start("plan.yaml", "--json")
    if seed % 2:
        time.sleep(pick.uniform(0.05, 0.4))
        process.terminate()
    process.communicate(timeout=60)
    begun = list(project.root.glob(".fleetrun/runs/*.tar.zst"))
    result = project.fleetrun(*["report" if not seed % 2 else "resume"] if begun else ["plan.yaml"], "--json")
    assert result.report["status"] != "cancelled" and "running" not in result.statuses.values()
    for name, node in nodes.items():
        for author in ancestors(nodes, name) if node.get("role") else ():
            for path in project.root.glob(f"work-{author}*"):
                assert result.statuses[name] == "passed"
                assert f"{path.name}:{path.read_text().strip()}" in result.nodes[name]["stderr"]
