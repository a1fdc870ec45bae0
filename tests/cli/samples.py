"""Stored runs of a release, and what that release said of them.

    FLEETRUN=the-release python3 tests/cli/samples.py tests/fixtures/format-N

makes NAME.tar.zst, a project with its .git and .fleetrun, and NAME.json.zst, the answers to questions().
"""

import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

from injection import build_injectors, fault
from support import (HOLD, RELEASED, Project, answer, call, eventually, message, say, shell, start_until_held,
                     usage)
from workspaces import checkout

MADE_IN = Path("/tmp/sample")
TOKEN = {"SAMPLE_TOKEN": "made-up-0123456789"}
APPROVE = say('{"approve": true, "findings": []}')
# Blames the first step that it is shown.
JUDGE = """grep -m 1 -o '^{"step":[0-9][0-9]*' | sed 's/$/, "signals": []}/'"""
EDITS = "echo new > changed.txt; mkdir -p sub; echo added > sub/added.txt; rm deleted.txt"
BEFORE = {"changed.txt": "old\n", "deleted.txt": "doomed\n", "sub/added.txt": None, "draft.txt": "mine\n"}
AFTER = {**BEFORE, "changed.txt": "new\n", "deleted.txt": None, "sub/added.txt": "added\n"}


def contents(project):
    return {name: project.read(name) if project.has(name) else None for name in BEFORE}


def start_project(project, plan, uncommitted=("draft.txt",)):
    """A checkout of the plan and of BEFORE."""
    project.write("plan.yaml", plan)
    for name, text in BEFORE.items():
        if text and name not in uncommitted:
            project.write(name, text)
    checkout(project)
    for name in uncommitted:
        project.write(name, BEFORE[name])


def agent(project, *attempts, **keys):
    """A stand-in that still works once its project has moved."""
    entry = project.stand_in(*attempts)
    return {**entry, "run": ["sh", Path(entry["run"][1]).name], **keys}


def questions(project):
    """Calls that read the project's stored runs and change nothing."""
    for folder in sorted(path.parent for path in project.root.glob(".fleetrun/runs/*/journal.db")):
        sources = [folder.name]
        if folder.with_suffix(".tar.zst").exists():
            sources.append(f".fleetrun/runs/{folder.name}.tar.zst")
            yield ["replay", sources[1], "--json"]
        for source in sources:
            yield ["report", source, "--json"]
            yield ["show", source]
            for node in project.fleetrun("report", source, "--json").nodes:
                yield ["show", source, node]
                yield ["logs", source, node, "--checks"]


def ask(project, arguments):
    result = project.fleetrun(*arguments, env={"TZ": "UTC"})
    printed = result.stdout.replace(str(project.root), "PROJECT")
    return {"arguments": arguments, "status": result.status, "stdout": printed}


# Runs that were killed.


def mending(project, work=(), check="true", review=(), later=()):
    """One change, which is checked, reviewed and then held back by another agent. Each step can be held."""
    steps = [call("edit", path="changed.txt"), EDITS, usage(9, cost=0.5), *work, answer()]
    agents = {
        "coder": agent(project, steps),
        "critic": agent(project, [*review, APPROVE]),
        "talker": agent(project, [*later, "cat changed.txt"]),
    }
    verify = [{"run": ["sh", "-c", f"{check}; grep -x new changed.txt"]},
              {"review": {"agent": "critic", "criteria": "Good."}}]
    nodes = {
        "prepare": {"run": "echo ready"},
        "mend": {"agent": "coder", "prompt": "Mend.", "needs": ["prepare"], "verify": verify},
        "tell": {"agent": "talker", "prompt": "Tell.", "needs": ["mend"], "writes": []},
        "ship": {"run": "cat sub/added.txt", "needs": ["tell"]},
    }
    start_project(project, {"fleet": {"agents": agents}, "nodes": nodes})


def kill_when_held(project, log):
    with start_until_held(project, "plan.yaml", log=log) as process:
        subprocess.run(["sleep", "1"], check=True)  # for the journal to take what came before
        process.kill()


def killed_in_work(project):
    mending(project, work=[HOLD])
    kill_when_held(project, "mend.1.stderr")


def killed_in_checks(project):
    mending(project, check=HOLD)
    kill_when_held(project, "mend.1.check1")


def killed_in_review(project):
    mending(project, review=[HOLD])
    kill_when_held(project, "mend*review.1.stderr")


def killed_with_change_waiting(project):
    mending(project, later=[HOLD])
    kill_when_held(project, "tell.1.stderr")


def killed_in_landing(project):
    """At the first rename that leaves a part of the change in the tree."""
    injectors = build_injectors(MADE_IN)
    for number in itertools.count(1):
        mending(project)
        project.write("../calls", "")
        with project.start("plan.yaml", env=fault(project, injectors, "rename", at=number)) as process:
            process.communicate()
        assert process.returncode, "the run ended"
        if contents(project) not in (BEFORE, AFTER):
            assert project.has(".fleetrun/landing.json")
            return
        shutil.rmtree(project.root)


# Runs that ended.


def resumed(project):
    """A run that was killed in its checks and resumed, and then one that `ask` made."""
    killed_in_checks(project)
    assert project.fleetrun("resume", env=RELEASED).status == 0
    project.write("fleet.yaml", {"agents": {"plain": agent(project, say("Yes."), efforts=["low"])},
                                 "routes": {"worker": {"effort": "high"}}})
    asked = project.fleetrun("ask", "Well?", "--agent", "plain", "--role", "worker", "--fleet", "fleet.yaml")
    assert asked.status == 0


def commands(project):
    """A run that fails in many ways, is resumed under another plan, and is then run again from the cache."""
    nodes = {
        "built": shell("cp changed.txt built.txt", inputs=["changed.txt"], outputs=["built.txt"]),
        "used": {"run": "cat built.txt", "needs": ["built"], "inputs": ["deleted.txt"]},
        "cell": {"run": "echo ${{ matrix.file }}", "matrix": {"file": {"glob": "d*.txt"}}},
        "list": {"run": ["echo", '["a", "b"]']},
        "each": {"run": "echo ${{ matrix.item }}", "needs": ["list"],
                 "matrix": {"item": "${{ needs.list.json }}"}},
        "secret": shell("echo $SAMPLE_TOKEN", secrets=["SAMPLE_TOKEN"]),
        "flood": shell("yes | head -c 1100000"),
        "fails": shell("echo why >&2; exit 3", retries=1),
        "blocked": {"run": "true", "needs": ["fails"]},
        "unwanted": {"run": "true", "if": "${{ params.mode == 'other' }}"},
        "slow": {"run": "sleep 5", "timeout": "100ms"},
        "absent": {"run": "./no-such-program"},
        "denied": {"run": "wget"},
        "checked": {"run": "echo hi", "verify": [{"matches": "bye"}, {"file": "none.txt"}]},
        "edited": {"run": "echo first"},
        "removed": {"run": "true"},
    }
    project.write("part.yaml", {"nodes": {"inner": {"run": "true"}}})
    plan = {"name": "commands", "params": {"mode": "plain"}, "include": {"part": "part.yaml"}, "nodes": nodes,
            "fleet": {"policy": {"deny_programs": ["wget"]}}}
    start_project(project, plan)
    assert project.fleetrun("plan.yaml", "-p", "mode=quick", "--json", env=TOKEN).report
    del nodes["removed"]
    nodes["edited"] = {"run": "echo second"}
    project.write("plan.yaml", plan)
    assert project.fleetrun("resume", "--json", env=TOKEN).report
    assert project.fleetrun("plan.yaml", "--only", "built", "--json", env=TOKEN).nodes["built"]["cached"]
    assert project.fleetrun("plan.yaml", "--only", "fails", "--fail-fast", "--json", env=TOKEN).report


def agents(project):
    """All that an agent can say and break. A judge labels the run."""
    talk = [
        {"type": "version", "kind": "program", "text": "1.2"},
        {"type": "version", "kind": "model", "text": "m-1"},
        message("Looking — naïvely."), message("long " * 14000), {"type": "compaction", "text": "So far."},
        {"type": "thought", "depth": 2}, call("read", "line\n" * 14000, path="changed.txt"),
        {"type": "tool_call", "id": "a", "tool": "shell", "name": "Bash", "input": {"command": "make test"}},
        {"type": "tool_result", "id": "a", "output": "1 failed", "error": True}, usage(100, 10, cost=0.25),
    ]
    limited = {"type": "error", "status": 429, "text": "Slow down.", "retry_after": 0.1}
    fleet = {
        "coder": agent(project, [talk, answer()],
                       [EDITS, "echo x > a.log; echo x > $(printf 'caf\\351')", answer()]),
        "busy": agent(project, [limited, "exit 1"], answer()),
        "locked": agent(project, {"type": "error", "status": 401, "text": "Bad key."}),
        "rogue": agent(project, [call("edit", path="rogue.txt"), "sleep 5"]),
        "stray": agent(project, "echo x > stray.txt"),
        "mute": agent(project, usage(1)),
        "idle": agent(project, answer()),
        "judge": agent(project, JUDGE),
    }
    mended = {"name": "mended", "run": "grep -x new changed.txt"}
    nodes = {
        "mend": {"agent": "coder", "model": "m", "effort": "high", "repair": 2, "baseline": "must_fail",
                 "setup": "true", "budget": {"cost": 2, "tokens": 1000}, "verify": [mended]},
        "scoped": {"agent": "idle", "verify": [{"changed": "changed.txt"}, {"unchanged": "draft.txt"}]},
        "limited": {"agent": "busy", "inputs": ["deleted.txt"]},
        "refused": {"agent": "locked"},
        "breach": {"agent": "rogue", "role": "planner"},
        "outside": {"agent": "stray", "writes": ["docs/**"]},
        "silent": {"agent": "mute"},
        "done": {"agent": "idle", "baseline": "skip", "verify": [{"run": "true"}]},
        "vacuous": {"agent": "idle", "baseline": "must_fail", "verify": [{"run": "true"}]},
        "broken": {"agent": "idle", "verify": [{"run": "./no-such-check"}]},
        "costly": {"agent": "coder", "budget": {"tokens": 5}},
        "victim": {"agent": "idle", "needs": ["mend"], "verify": [{"run": "test -e deleted.txt"}]},
        "fussy": {"agent": "idle", "needs": ["mend"],
                  "verify": [{"run": f"grep -m {number} old changed.txt"} for number in range(1, 13)]},
        "tried": {"agent": "idle", "trials": 2, "verify": [{"run": "true"}]},
        "meddler": {"agent": "stray", "needs": ["mend"], "writes": ["stray.txt"],
                    "verify": [{"run": ["sh", "-c", "cat stray.txt; test -e deleted.txt"]}]},
    }
    nodes = {name: {"prompt": "Do.", **keys} for name, keys in nodes.items()}
    project.write(".gitignore", "*.log\n")
    project.write("judge.yaml", {"agents": fleet})
    start_project(project, {"fleet": {"agents": fleet}, "nodes": nodes})
    archive = project.fleetrun("plan.yaml", "--json").report["archive"]
    judged = project.fleetrun("attribute", archive, "--judge", "judge", "--fleet", "judge.yaml")
    assert judged.status == 0, judged


def rechecked(project):
    """The journal of a recheck under a stricter plan. It is a temporary file, so a link keeps it."""
    plan = {"nodes": {"task": {"run": "true"}}}
    start_project(project, plan)
    archive = project.fleetrun("plan.yaml", "--json").report["archive"]
    plan["nodes"]["task"]["verify"] = [{"run": "timeout 1 sleep 2"}]
    project.write("stricter.yaml", plan)
    process = project.start("replay", archive, "--plan", "stricter.yaml", env={"TMPDIR": str(MADE_IN)})

    def journals():
        return [path for path in MADE_IN.rglob("journal.db") if project.root not in path.parents]

    assert eventually(journals)
    kept = project.root / archive.removesuffix(".tar.zst") / "journal.db"
    kept.unlink()
    (project.root / archive).unlink()
    kept.hardlink_to(journals()[0])
    project.finish(process)


def team(project):
    """A planner's task is sent back once, and of two changes that pass apart, one is withheld."""
    refuse = say('{"approve": false, "findings": [{"task": "plan/part", "text": "Again."}]}')
    tasks = say('{"tasks": [{"id": "part", "goal": "Write.", "writes": ["part.txt"]}]}')
    fleet = {
        "planner": agent(project, tasks),
        "writer": agent(project, "echo $FLEETRUN_ATTEMPT > part.txt"),
        "critic": agent(project, refuse, APPROVE),
        "toucher": agent(project, "echo $FLEETRUN_NODE > $FLEETRUN_NODE.txt"),
    }
    nodes = {
        "plan": {"agent": "planner", "expand": {"agent": "writer", "writes": ["part.txt"]}},
        "review": {"agent": "critic", "role": "reviewer", "needs": ["plan"], "revise": 1},
        "left": {"agent": "toucher", "writes": ["left.txt"], "verify": [{"run": "test ! -e right.txt"}]},
        "after": {"agent": "toucher", "needs": ["left", "right"], "writes": ["after.txt"]},
        "right": {"agent": "toucher", "writes": ["right.txt"], "repair": 2,
                  "verify": [{"review": {"agent": "critic", "criteria": "Good."}}]},
    }
    nodes = {name: {"prompt": "Do.", **keys} for name, keys in nodes.items()}
    start_project(project, {"fleet": {"agents": fleet}, "land": "patch", "nodes": nodes})
    assert project.fleetrun("plan.yaml", "--json").report


def queued(project):
    """An attempt waits for its launcher, and the run's time is up during the next."""
    launcher = {"uses": "command", "run": ["sh", "-c", 'echo in the queue >&2; sleep 4; exec "$@"', "sh"]}
    nodes = {"first": {"run": "echo far"}, "second": {"run": "true", "needs": ["first"]}}
    start_project(project, {"fleet": {"launcher": launcher}, "timeout": "6s", "nodes": nodes})
    assert project.fleetrun("plan.yaml", "--json").report


KILLED = (killed_in_work, killed_in_checks, killed_in_review, killed_with_change_waiting, killed_in_landing)
ENDED = (resumed, commands, agents, rechecked, team, queued)


def store(make, folder):
    MADE_IN.mkdir()
    try:
        project = Project(MADE_IN)
        make(project)
        assert eventually(lambda: not project.processes())
        neutral = ["--owner=0", "--group=0", "--numeric-owner", "--format=posix", "-I", "zstd -19"]
        subprocess.run(["tar", *neutral, "-cf", folder / f"{make.__name__}.tar.zst", "-C", project.root, "."],
                       check=True)
        answers = json.dumps([ask(project, arguments) for arguments in questions(project)])
        subprocess.run(["zstd", "-19qfo", folder / f"{make.__name__}.json.zst"],
                       input=answers.encode(), check=True)
    finally:
        shutil.rmtree(MADE_IN)


if __name__ == "__main__":
    for sample in KILLED + ENDED:
        store(sample, Path(sys.argv[1]).resolve())
