"""Plants each failure mode in made-up work, and measures how well `primary` finds it."""

import argparse
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from study import modes_logs, modes_runs
from study.modes_story import Json, Story

Form = TypeVar("Form")
MODES = sorted(mode for mode in modes_logs.FORMS if mode)


@dataclass(frozen=True)
class Outcome:
    planted: str | None
    form: int
    found: str | None


@dataclass(frozen=True)
class Score:
    right: int
    planted: int
    found: int

    def __str__(self) -> str:
        precision = f"{self.right / self.found:.0%}" if self.found else "-"
        return f"{precision} | " + (f"{self.right / self.planted:.0%}" if self.planted else "-")


def score(outcomes: Sequence[Outcome], modes: Sequence[str]) -> Score:
    return Score(right=sum(each.planted in modes and each.found == each.planted for each in outcomes),
                 planted=sum(each.planted in modes for each in outcomes),
                 found=sum(each.found in modes for each in outcomes))


def false_alarms(outcomes: Sequence[Outcome]) -> tuple[int, int]:
    """How many of how many cases with no mode were given one."""
    sound = [each for each in outcomes if not each.planted]
    return sum(bool(each.found) for each in sound), len(sound)


def cases(forms: Mapping[str | None, Sequence[Form]], rounds: int) -> Iterator[tuple[str | None, int, Form]]:
    for mode, choices in forms.items():
        for number, form in enumerate(choices):
            yield from [(mode, number, form)] * rounds


def primary(attribution: Json) -> str | None:
    return str(attribution["primary"]["code"]) if attribution["primary"] else None


def call(fleetrun: Path, folder: Path, *arguments: str) -> str:
    ended = subprocess.run([fleetrun, *arguments, "--json"], cwd=folder, capture_output=True, text=True)
    if ended.returncode not in (0, 1) or not ended.stdout:
        raise RuntimeError(f"fleetrun exited with {ended.returncode}: {ended.stderr}")
    return ended.stdout


def try_logs(fleetrun: Path, folder: Path, seed: int, rounds: int) -> list[Outcome]:
    rng = random.Random(seed)
    planted = {}
    for index, (mode, number, form) in enumerate(cases(modes_logs.FORMS, rounds)):
        (folder / f"{index}.json").write_text(json.dumps(form(Story(rng)).log()))
        planted[f"{index}.json"] = mode, number
    reports = map(json.loads, call(fleetrun, folder, "attribute", *planted).splitlines())
    found = {report["file"]: primary(report) for report in reports}
    return [Outcome(mode, number, found[name]) for name, (mode, number) in planted.items()]


def try_runs(fleetrun: Path, folder: Path, seed: int, rounds: int) -> list[Outcome]:
    rng = random.Random(seed)
    planted, agents, nodes = {}, {}, {}
    for index, (mode, number, form) in enumerate(cases(modes_runs.FORMS, rounds)):
        name = f"n{index}"
        node = form(Story(rng, name))
        planted[name], agents[name], nodes[name] = (mode, number), node.agent(), node.definition(name)
    plan = {"fleet": {"agents": agents}, "land": "patch", "concurrency": 4, "nodes": nodes}
    (folder / "plan.yaml").write_text(json.dumps(plan))
    report = json.loads(call(fleetrun, folder, "plan.yaml"))["nodes"]
    return [Outcome(mode, number, primary(report[name]["attribution"]))
            for name, (mode, number) in planted.items()]


def print_table(logs: Sequence[Outcome], runs: Sequence[Outcome]) -> None:
    print("| Mode | Logs: precision | recall | Runs: precision | recall |\n|---|---|---|---|---|")
    for name, modes in [*((mode, [mode]) for mode in MODES), ("all", MODES)]:
        print(f"| {name} | {score(logs, modes)} | {score(runs, modes)} |")
    for name, outcomes in (("logs", logs), ("runs", runs)):
        alarms, sound = false_alarms(outcomes)
        print(f"\n{len(outcomes)} {name}; of the {sound} with no mode, {alarms} were given one")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fleetrun", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=20, help="cases of each form")
    parser.add_argument("--errors", action="store_true", help="also count the wrong answers by form")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        logs = try_logs(options.fleetrun.resolve(), Path(first), options.seed, options.rounds)
        runs = try_runs(options.fleetrun.resolve(), Path(second), options.seed, options.rounds)
    print_table(logs, runs)
    for name, outcomes in (("logs", logs), ("runs", runs)) if options.errors else ():
        for each in dict.fromkeys(outcomes):
            if each.found != each.planted:
                print(f"{name}: {each.planted} form {each.form}: {outcomes.count(each)} got {each.found}")


if __name__ == "__main__":
    main()
