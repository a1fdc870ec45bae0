"""A study of two agents that is killed again and again, then handed on as one archive: examples/study.

Each of CONDITIONS takes a finished Study of any size. What it should hold is worked out without fleetrun.
"""

import csv
import hashlib
import io
import json
import random
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from itertools import combinations
from statistics import mean

from pytest import approx

from intervals import estimate
from support import HANG, REPOSITORY, Project, eventually
from test_replay import repack

EXAMPLE = REPOSITORY / "examples/study"
AGENTS = ("careful", "hasty")
TRIALS = 5
AT_ONCE = 8  # Each agent has four slots.
COST = 0.002  # Of each call of a stand-in.
SECRET = "sk-study-0123456789abcdef"
# How many trials pass, by the task's number modulo 5.
BEFORE_REPAIR = {"careful": (0, 1, 2, 4, 5), "hasty": (0, 0, 1, 2, 3)}
AFTER_REPAIR = {"careful": (0, 1, 2, 4, 5), "hasty": (1, 1, 1, 2, 3)}

# The stand-in's own account of each call, kept outside the project. It also prints a secret.
WITNESS = """
    echo "$FLEETRUN_NODE#$FLEETRUN_TRIAL $FLEETRUN_ATTEMPT $(cat answer.txt 2>/dev/null)" >> {folder}/calls
    echo "the key is $(cat {folder}/key)" >&2
    if test -e {folder}/hang; then : > {folder}/hung; {hang}; fi
    if test -e {folder}/mishap; then . {folder}/mishap; fi
"""
# `careful` meets a rate limit and an outage once each, and `hasty` spends its quota.
FAULTS = """
    fail() {{ printf '{{"type":"error","status":%s,"text":"%s"}}\\n' "$1" "$2"; exit 1; }}
    case $FLEETRUN_NODE#$FLEETRUN_TRIAL in
    *1,careful]#1) mkdir {folder}/limited 2>/dev/null && fail 429 "rate limit" ;;
    *2,careful]#1) mkdir {folder}/down 2>/dev/null && fail 503 "service unavailable" ;;
    *2,hasty]#5) fail 429 "insufficient quota" ;;
    esac || :
"""


class Witness:
    """Hears a script's first argument over loopback, since a recheck shares no folder with its checks."""

    def __init__(self):
        self.heard = []
        server = socket.create_server(("127.0.0.1", 0))
        port = server.getsockname()[1]
        self.tell = f'{{ echo "$1" >&3; read -r <&3; }} 3<> /dev/tcp/127.0.0.1/{port}'  # A line of bash.
        threading.Thread(target=self.listen, args=[server], daemon=True).start()

    def listen(self, server):
        while True:
            with server.accept()[0] as connection, connection.makefile() as lines:
                self.heard.append(lines.readline().strip())


class Study:
    def __init__(self, folder, tasks):
        folder.mkdir(exist_ok=True)
        self.folder, self.tasks, self.project = folder, tasks, Project(folder)
        shutil.copytree(EXAMPLE, self.project.root, dirs_exist_ok=True)
        rows = subprocess.check_output([sys.executable, EXAMPLE / "make_tasks.py", str(tasks)])
        self.project.write("tasks.jsonl", rows)
        sharing = f"\nfleet:\n  policy: {{writable: [{json.dumps(str(folder))}]}}\n"
        self.project.write("plan.yaml", self.project.read("plan.yaml").replace("\nfleet:\n", sharing))
        witness = WITNESS.format(folder=folder, hang=HANG)
        self.project.env.update(STAND_IN_MISHAP=witness, STUDY_API_KEY=SECRET)
        (folder / "key").write_text(SECRET)
        (folder / "calls").touch()
        self.kills = []  # For each: the trials on record by then, and the number of calls.
        self.survivors = []

    def calls(self):
        """(trial, attempt, the answer that it found in its workspace)"""
        return [tuple(line.split(" ")) for line in (self.folder / "calls").read_text().split("\n")[:-1]]

    def expected(self, table=AFTER_REPAIR):
        """Whether each trial passes."""
        return {
            f"solve[t{task:03},{agent}]#{trial}": trial <= table[agent][task % 5]
            for task in range(1, self.tasks + 1)
            for agent in AGENTS
            for trial in range(1, TRIALS + 1)
        }

    def recorded(self):
        (path,) = self.project.root.glob(".fleetrun/runs/*/journal.db")
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as journal:
            rows = journal.execute("SELECT json FROM events WHERE type = 'node_finished'")
            return {json.loads(line)["node"] for line, in rows}

    def await_calls(self, count):
        while (made := (self.folder / "calls").read_bytes().count(b"\n")) < count:
            assert eventually(lambda: (self.folder / "calls").read_bytes().count(b"\n") > made)
            time.sleep(0.02)

    def kill(self, process, calls, chance):
        """In turn: amid hung agents, as it starts, and at two moments of its work."""
        turn = len(self.kills) % 4
        if turn != 1:
            self.await_calls(max(calls, len(self.calls()) + 1))
        if turn == 0:
            (self.folder / "hang").touch()
            assert eventually((self.folder / "hung").exists)
        time.sleep(chance.uniform(0, 0.1))
        with process:
            assert process.poll() is None, process.stderr.read()
            process.kill()
        # One look can miss a process that is in the middle of an exec, such as a git on its way out.
        if not eventually(lambda: not self.project.processes() and not self.project.processes()):
            self.survivors += self.project.processes()
        for name in ("hang", "hung"):
            (self.folder / name).unlink(missing_ok=True)
        self.kills.append((self.recorded(), len(self.calls())))

    def run(self, kills=0, command="plan.yaml"):
        chance = random.Random(8)
        for calls in sorted(chance.sample(range(1, len(self.expected())), kills)):
            self.kill(self.project.start(command), calls, chance)
            command = "resume"
        process = self.project.start(command, "--json", "--csv", self.folder / "trials.csv")
        self.result = self.project.finish(process, seconds=600)
        self.table = (self.folder / "trials.csv").read_bytes()
        self.trials = trials_of(self.result)
        self.archive = self.project.root / self.result.report["archive"]
        return self

    def beside(self, name, tasks):
        return Study(self.folder / name, tasks)

    def hand_on(self, name, shell='exec /bin/sh "$@"'):
        """A folder with only the archive. Its only program, `sh`, tells `self.witness` of each use."""
        folder = self.folder / name
        (folder / "bin").mkdir(parents=True)
        self.witness = Witness()
        (folder / "bin/sh").write_text(f"#!/bin/bash\n{self.witness.tell}\n{shell}\n")
        (folder / "bin/sh").chmod(0o755)
        colleague = Project(folder)
        colleague.env.update(PATH=str(folder / "bin"), STAND_IN_MISHAP=self.project.env["STAND_IN_MISHAP"])
        shutil.copy(self.archive, colleague.root / "study.tar.zst")
        return colleague


def trials_of(result):
    tasks = result.nodes.values()
    return {name: trial for task in tasks for name, trial in task["trials"]["results"].items()}


def arms_of(result):
    return result.report["studies"]["solve"]["arms"]


def events_of(study, kind):
    return [event for event in study.result.archive.events if event["type"] == kind]


def b1_trials_have_stable_identities_and_clean_workspaces(study):
    assert {name: trial["status"] == "passed" for name, trial in study.trials.items()} == study.expected()
    first_calls = [(name, found) for name, attempt, found in study.calls() if attempt == "1"]
    assert set(first_calls) == {(name, "") for name in study.expected()}
    assert not study.project.has("answer.txt")

    again = study.beside("again", 2).run()
    before = len(again.calls())
    again.project.write("tasks.jsonl", "".join(reversed(again.project.read("tasks.jsonl").splitlines(True))))
    assert again.run().trials.keys() == again.expected().keys()
    assert len(again.calls()) == 2 * before


def b2_kills_lose_nothing_and_repeat_nothing(study):
    assert (study.result.status, len(study.trials)) == (0, study.tasks * TRIALS * len(AGENTS))
    results = Counter(event["node"] for event in events_of(study, "node_finished") if "#" in event["node"])
    assert results == dict.fromkeys(study.expected(), 1)
    calls = study.calls()
    for recorded, made in study.kills:
        assert recorded.isdisjoint(name for name, _, _ in calls[made:])
    assert study.kills[-1][0] and study.survivors + study.project.processes() == []

    ended = {(event["node"], event["attempt"]) for event in events_of(study, "attempt_finished")}
    paid = [(event["node"], event["attempt"]) for event in events_of(study, "usage")]
    assert set(paid) - ended and len(paid) >= len(calls) - AT_ONCE * len(study.kills)
    usage = study.result.report["usage"]
    assert usage.get("known_cost", usage["cost"]) == approx(COST * len(paid))


def b2_a_changed_prompt_or_model_is_never_mixed_in(study):
    small = study.beside("changed", 1).run()
    once = len(small.calls())
    assert len(small.run(command="resume").calls()) == once
    edits = [("Write the", "Put the", "prompt"), ("stand-in-1", "stand-in-2", "agent")]
    for count, (old, new, key) in enumerate(edits, 2):
        small.project.write("plan.yaml", small.project.read("plan.yaml").replace(old, new))
        assert len(small.run(command="resume").calls()) == count * once
        reasons = {trial["rerun_reason"] for trial in small.trials.values()}
        assert reasons == {f"its definition changed (`{key}`)"}
    assert {trial["model"] for trial in small.trials.values()} == {"stand-in-2"}


def b3_provider_faults_are_no_wrong_answers(study):
    small = study.beside("faults", 2)
    mishap = small.folder / "mishap"
    mishap.write_text(FAULTS.format(folder=small.folder))
    arms, nodes = arms_of(small.run().result), small.result.nodes
    faults = Counter(event["kind"] for event in events_of(small, "provider_fault"))
    assert len(faults) == 3 and small.result.status == 1
    assert small.trials["solve[t001,careful]#1"]["status"] == "passed"
    assert (arms["careful"]["pending"], sum(arms["careful"]["failures"].values())) == (0, 7)
    hasty = arms["hasty"]
    assert hasty["pending_causes"] == {"quota": hasty["pending"]} and hasty["pending"] > 0
    assert sum(hasty["failures"].values()) == 2 * TRIALS - hasty["pending"] - hasty["passed"]
    short = nodes["solve[t002,hasty]"]["trials"]
    assert short["incomplete"] and "5" not in short["pass_at"]
    assert hasty["incomplete_tasks"]["solve[t002,hasty]"] == short["scored"] < TRIALS

    mishap.unlink()
    assert small.run(command="resume").result.status == 0
    assert {name: trial["status"] == "passed" for name, trial in small.trials.items()} == small.expected()


def pass_at(study, table, agent, k):
    """For each task, the share of all ways to pick k trials in which one passed."""
    picks = list(combinations(range(TRIALS), k))
    return [mean(pick[0] < table[agent][task % 5] for pick in picks) for task in range(1, study.tasks + 1)]


def b3_b4_estimates_before_and_after_repair_agree_with_ours(study):
    careful, hasty = (arms_of(study.result)[agent] for agent in AGENTS)
    after = (careful, hasty, hasty["difference"])
    before = [each["before_repair"] for each in after]
    for table, reported in ((AFTER_REPAIR, after), (BEFORE_REPAIR, before)):
        for k in (1, 3, 5):
            first, second = (pass_at(study, table, agent, k) for agent in AGENTS)
            paired = estimate([b - a for a, b in zip(first, second)], lowest=-1)
            ours = [estimate(first), estimate(second), paired]
            assert [each["pass_at"][str(k)] for each in reported] == ours
    assert study.result.report["studies"]["solve"]["method"]


def b4_the_known_answer(study):
    reported = arms_of(study.result)["careful"]["pass_at"]
    assert [reported[k]["value"] for k in "135"] == approx([0.48, 0.70, 0.80])
    if study.tasks == 200:
        assert (reported["1"]["low"], reported["1"]["high"]) == approx((0.43, 0.53), abs=0.01)


def b5_every_failed_trial_has_one_label_with_its_evidence(study):
    events = study.result.archive.events
    failed = {name: trial for name, trial in study.trials.items() if trial["status"] == "failed"}
    assert len(failed) == list(study.expected().values()).count(False)
    for name, trial in failed.items():
        label = trial["label"]
        event = events[label["event"] - 1]
        assert (event["node"], event["attempt"], label["source"]) == (name, label["attempt"], "rule")
        assert (label["name"] == "FM-1.2") == name.endswith("hasty]#5")
    for agent, arm in arms_of(study.result).items():
        assert arm["failures"] == Counter(failed[name]["label"]["name"] for name in failed if agent in name)


def b6_the_archive_holds_the_whole_study_and_no_secret(study):
    archive = study.result.archive
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in archive.files.items()}
    del sums["manifest.json"]
    assert (archive.manifest["format"], archive.manifest["files"]) == (1, sums)
    assert archive.manifest["fleetrun"] in study.project.fleetrun("--version").stdout
    for name in ("plan.yaml", "tasks.jsonl", "start/base.txt", "check.sh", "stand_in.sh"):
        assert (study.project.root / name).read_bytes() in archive.files.values(), name

    everyone = study.expected().keys()
    for kind in ("usage", "answer", "changed"):
        assert {event["node"] for event in events_of(study, kind)} == everyone
    for kind, text in (("model", "stand-in-1-scripted"), ("program", "stand_in.sh 1")):
        versions = [event for event in events_of(study, "version") if event["kind"] == kind]
        assert {(event["node"], event["text"]) for event in versions} == {(name, text) for name in everyone}
    prompts = archive.under("prompts")
    assert len(prompts) >= len(study.calls()) and all(b"start/base.txt" in prompt for prompt in prompts)
    edits = [file for event in events_of(study, "changed") for file in event["data"]["files"]]
    assert edits and all(f"blobs/{file['after']['sha256']}" in sums for file in edits)

    assert b"the key is ***\n" in archive.under("logs")
    for private in (SECRET, str(study.project.root)):
        assert [name for name, content in archive.files.items() if private.encode() in content] == []
    manual = (REPOSITORY / "docs/formats.md").read_text()
    assert [top for top in {name.split("/")[0] for name in archive.files} if f"`{top}" not in manual] == []


def b7_a_recheck_elsewhere_writes_the_same_tables(study):
    colleague, calls = study.hand_on("recheck"), len(study.calls())
    away = study.project.root.rename(study.folder / "away")
    try:
        process = colleague.start("replay", "study.tar.zst", "--recheck", "--json", "--csv", "trials.csv")
        again = colleague.finish(process, seconds=600)
    finally:
        away.rename(study.project.root)
    assert (again.status, again.stdout == study.result.stdout) == (0, True), again
    assert (colleague.root / "trials.csv").read_bytes() == study.table
    checked = sum(trial["attempts"] for trial in study.trials.values() if trial.get("checks"))
    started = study.witness.heard
    assert set(started) == {"check.sh"} and checked < len(started) < 2 * checked  # The rest are base runs.
    assert len(study.calls()) == calls


def b7_a_verdict_that_differs_is_reported_with_its_trial(study):
    colleague = study.beside("differs", 1).run().hand_on("colleague", shell="exit 1")
    again = colleague.fleetrun("replay", "study.tar.zst", "--recheck", "--json")
    differing = {name for name, trial in trials_of(again).items() if trial.get("differs")}
    assert differing == {"solve[t001,careful]#1", "solve[t001,hasty]#1"}
    assert again.status == 1 and all(name in again.stderr for name in differing)


def b8_damage_is_named_and_viewing_runs_nothing(study):
    colleague, files = study.hand_on("damage"), study.result.archive.files
    chance = random.Random(8)
    altered, lost = (chance.choice([n for n in files if n.startswith(top)]) for top in ("blobs/", "prompts/"))
    flipped = bytes([files[altered][0] ^ 1]) + files[altered][1:]
    damages = {altered: lambda kept: kept.update({altered: flipped}), lost: lambda kept: kept.pop(lost)}
    for name, damage in damages.items():
        repack(shutil.copyfile(study.archive, colleague.root / "damaged.tar.zst"), damage)
        refused = colleague.fleetrun("replay", "damaged.tar.zst", "--json")
        assert (refused.status, refused.stdout) == (3, "") and name in refused.stderr

    for command in ("replay", "report", "show", "attribute"):
        assert colleague.fleetrun(command, "study.tar.zst").status == 0, command
    assert study.witness.heard == []


def b9_a_row_for_each_trial_comes_from_the_archive_alone(study):
    colleague = study.hand_on("tables")
    again = colleague.fleetrun("replay", "study.tar.zst", "--json", "--csv", "trials.csv")
    assert again.report["studies"] == study.result.report["studies"]
    rows = list(csv.DictReader(io.StringIO(colleague.read("trials.csv"))))
    assert len(rows) == len(study.expected())
    assert {f"{row['node']}#{row['trial']}": row["status"] == "passed" for row in rows} == study.expected()
    before = {f"{row['node']}#{row['trial']}": row["passed_before_repair"] == "true" for row in rows}
    assert before == study.expected(BEFORE_REPAIR)


CONDITIONS = [value for name, value in list(globals().items()) if re.match(r"b\d_", name)]
