"""Labelled runs, as the rows of features that the C code makes of them. Only this file reads labels."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
UNIT = 100  # FEATURE_UNIT
SETS = ("algorithm-generated", "hand-crafted")


class StudyError(Exception):
    pass


@dataclass(frozen=True)
class Feature:
    name: str
    weight: int
    fitted: bool


@dataclass(frozen=True)
class Label:
    question: str
    agent: str
    places: set[int]


@dataclass(frozen=True)
class Run:
    label: Label
    places: list[int]  # by row, as are the next two
    agents: list[str]
    values: Vector
    suspects: list[int]  # the places that the built product names
    size: int
    seconds: float


@dataclass(frozen=True)
class Reader:
    program: Path

    def lines(self, paths: list[Path]) -> list[Any]:
        done = subprocess.run([self.program, *paths], capture_output=True, text=True)
        if done.returncode:
            raise StudyError(done.stderr.strip())
        return [json.loads(line) for line in done.stdout.splitlines()]

    def features(self) -> list[Feature]:
        return [Feature(**feature) for feature in self.lines([])[0]]

    def runs(self, labels: dict[Path, Label]) -> list[Run]:
        return [
            Run(
                label,
                places=[row["at"] for row in line["rows"]],
                agents=[row["agent"].casefold() for row in line["rows"]],
                values=np.array([row["values"] for row in line["rows"]]) / UNIT,
                suspects=line["suspects"],
                size=line["bytes"],
                seconds=line["seconds"],
            )
            for label, line in zip(labels.values(), self.lines(list(labels))[1:])
        ]


def who_and_when(folder: Path) -> dict[Path, Label]:
    """Names are compared without case, as a few labels differ from the logs in that."""
    logs = {path: json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))}
    if not logs:
        raise StudyError(f"{folder} holds no logs")
    return {
        path: Label(log["question_ID"], log["mistake_agent"].casefold(), {int(log["mistake_step"])})
        for path, log in logs.items()
    }


def tau_retail(folder: Path, root_only: bool) -> dict[Path, Label]:
    labels = {}
    for entry in json.loads((folder / "labels.json").read_bytes()):
        path = folder / "failed" / f"{entry['trajectory_id']}.json"
        steps = {
            failure["step_number"]
            for failure in entry["failures"]
            if not root_only or failure["failure_id"] == entry["root_cause"]["failure_id"]
        }
        places = {at for at, message in enumerate(json.loads(path.read_bytes())) if message["index"] in steps}
        labels[path] = Label(path.stem, "assistant", places)
    return labels
