"""Fits blame's weights to Who&When, and prints their accuracy as Markdown. docs/blame.md has the method."""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from study.blame_data import SETS, Feature, Reader, Run, StudyError, Vector, tau_retail, who_and_when
from study.blame_model import fit, folds, suspects

WEIGHTS = Path(__file__).resolve().parents[1] / "attribution/blame/weights.h"
Z = 1.96

# The rows that a method blames in a run, each as likely as the others.
Method = Callable[[Run], list[int]]


def first_worker(run: Run) -> list[int]:
    return [next((row for row, agent in enumerate(run.agents) if agent != "orchestrator"), 0)]


def most_talkative(run: Run) -> list[int]:
    return [run.agents.index(Counter(run.agents).most_common()[0][0])]


BASELINES: dict[str, Method] = {
    "a random step of an agent": lambda run: list(range(len(run.places))),
    "first speaker but the orchestrator": first_worker,
    "last speaker": lambda run: [len(run.places) - 1],
    "most talkative, at its first step": most_talkative,
}


def share(hits: list[float]) -> str:
    """Per cent, with Wilson's 95% interval."""
    count, rate = len(hits), mean(hits)
    centre = rate + Z**2 / (2 * count)
    spread = Z * math.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2))
    low, high = (abs(100 * (centre + side * spread) / (1 + Z**2 / count)) for side in (-1, 1))
    return f"{100 * rate:.1f} ({low:.0f}–{high:.0f})"


def agent_accuracy(runs: list[Run], method: Method) -> str:
    return share([mean(run.agents[row] == run.label.agent for row in method(run)) for run in runs])


def step_accuracy(runs: list[Run], method: Method) -> str:
    return share([mean(run.places[row] in run.label.places for row in method(run)) for run in runs])


def blaming(weights_for: Callable[[Run], Vector]) -> Method:
    return lambda run: [suspects(run, weights_for(run))[0][0]]


def print_table(head: list[str], rows: list[list[str]]) -> None:
    print("| " + " | ".join(head) + " |\n" + "|---" * len(head) + "|")
    print("".join("| " + " | ".join(row) + " |\n" for row in rows))


def print_confidence(runs: list[Run], weights_for: Callable[[Run], Vector]) -> None:
    ranked = [(run, suspects(run, weights_for(run))) for run in runs]
    named = [any(run.places[row] in run.label.places for row, _ in found) for run, found in ranked]
    print(f"The labelled step is the blamed one or a runner-up in {share([*map(float, named)])} per cent.\n")
    firsts = sorted((found[0][1], run.places[found[0][0]] in run.label.places) for run, found in ranked)
    rows = []
    for number, name in enumerate(("lowest", "middle", "highest")):
        third = firsts[number * len(firsts) // 3:(number + 1) * len(firsts) // 3]
        rows.append([name, f"{mean(first[0] for first in third):.2f}", share([first[1] for first in third])])
    print_table(["Third of runs, by confidence", "Mean confidence", "Step"], rows)


def print_who_and_when(sets: dict[str, list[Run]], features: list[Feature], weights: Vector) -> None:
    runs = [run for name in SETS for run in sets[name]]
    unseen = {held[0].label.question: fit(kept, features)[0] for kept, held in folds(runs, len(runs))}
    crossed = {}
    for name, other in (SETS, SETS[::-1]):
        crossed.update(dict.fromkeys(map(id, sets[name]), fit(sets[other], features)[0]))
    methods = {
        "**blame, cross-validated**": blaming(lambda run: unseen[run.label.question]),
        "blame, fitted to the other set alone": blaming(lambda run: crossed[id(run)]),
        "blame, on the runs it was fitted to": blaming(lambda run: weights),
        **BASELINES,
    }
    groups = {"both sets": runs, **sets}
    for title, accuracy in (("Agent", agent_accuracy), ("Step", step_accuracy)):
        print_table(
            [title, *(f"{name} ({len(group)})" for name, group in groups.items())],
            [[name, *(accuracy(group, methods[name]) for group in groups.values())] for name in methods],
        )
    print_confidence(runs, lambda run: unseen[run.label.question])


def print_tau_retail(reader: Reader, folder: Path, features: list[Feature], weights: Vector) -> None:
    groups = [reader.runs(tau_retail(folder, root_only)) for root_only in (True, False)]
    methods = {
        "**blame**": blaming(lambda run: weights),
        "blame, without the priors": blaming(lambda run: weights * [item.fitted for item in features]),
        "a random step of the agent": BASELINES["a random step of an agent"],
        "its first step": first_worker,
        "its last step": BASELINES["last speaker"],
    }
    print_table(
        [f"tau-retail ({len(groups[0])})", "Root-cause step", "Any labelled step"],
        [[name, *(step_accuracy(group, method) for group in groups)] for name, method in methods.items()],
    )


def weights_file(features: list[Feature], weights: Vector, runs: int, penalty: float) -> str:
    fitted = [(item.name, int(weight)) for item, weight in zip(features, weights) if item.fitted]
    rows = [f"    WEIGHT_{name} = {weight},\n" for name, weight in fitted]
    return (
        "/* weights.h: written by `make blame-weights`; do not edit. Hundredths of log-odds, fitted to\n"
        f" * {runs} runs of Who&When (Zhang et al., ICML 2025) with a ridge penalty of {penalty:g}. */\n"
        f"#pragma once\n\nenum {{\n{''.join(rows)}}};\n"
    )


def study(reader: Reader, data: Path, action: str) -> None:
    features = reader.features()
    sets = {name: reader.runs(who_and_when(data / "who-and-when" / name)) for name in SETS}
    runs = [run for name in SETS for run in sets[name]]
    weights, penalty = fit(runs, features)
    text = weights_file(features, weights, len(runs), penalty)
    if action == "write":
        WEIGHTS.write_text(text)
        return
    if WEIGHTS.read_text() != text:
        raise StudyError(f"{WEIGHTS} is not what these runs give: run `make blame-weights`")
    if any([run.places[row] for row, _ in suspects(run, weights)] != run.suspects for run in runs):
        raise StudyError("blame_trace and study/blame_model.py rank steps differently")
    print_who_and_when(sets, features, weights)
    print_tau_retail(reader, data / "tau-retail", features, weights)
    speed = sum(run.size for run in runs) / sum(run.seconds for run in runs) / 1e6
    print(f"blame_trace took Who&When's text at {speed:.0f} MB/s of CPU time.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m study.blame", description=__doc__)
    parser.add_argument("action", choices=("write", "measure"), help="measure also checks the weights")
    parser.add_argument("program", type=Path, help="study/blame_rows, built")
    parser.add_argument("data", type=Path, help="holds who-and-when/ and tau-retail/")
    arguments = parser.parse_args()
    try:
        study(Reader(arguments.program.resolve()), arguments.data, arguments.action)
    except (StudyError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
