"""What fleetrun itself costs for a trial, and whether that grows with the size of the study."""

import json
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.harness import (
    CLEAN,
    BenchError,
    Options,
    format_seconds,
    print_table,
    processor_seconds,
    take_turns,
    time_command,
)
from bench.tools import find_built

SIZES = (200, 2_000)
TRIALS_OF_A_TASK = 5

AGENT = """\
echo "$FLEETRUN_NODE" > answer.txt
echo '{"type":"usage","input_tokens":900,"output_tokens":40,"cost":0.002}'
echo '{"type":"answer","text":"Done."}'
"""


@dataclass(frozen=True)
class Setting:
    name: str
    agents: int = 1
    budget: bool = False


SETTINGS = (
    Setting("one agent"),
    Setting("one agent and a budget", budget=True),
    Setting("two agents and a budget", agents=2, budget=True),
)


def make_plan(setting: Setting, trials: int) -> str:
    agents = [f"agent{number}" for number in range(setting.agents)]
    node = {
        "matrix": {"task": list(range(trials // TRIALS_OF_A_TASK // len(agents))), "agent": agents},
        "agent": "${{ matrix.agent }}",
        "prompt": "Do task ${{ matrix.task }}.",
        "writes": ["answer.txt"],
        "verify": [{"run": "test -s answer.txt"}],
        "trials": TRIALS_OF_A_TASK,
    }
    entry = {"uses": "command", "run": ["sh", "agent.sh"], "output": "events"}
    plan = {"fleet": {"agents": dict.fromkeys(agents, entry)}, "nodes": {"solve": node}}
    return json.dumps({**plan, **({"budget": {"cost": 1_000}} if setting.budget else {})})


class Study:
    """Times whole runs, each in a new project. Every figure is in seconds for one trial."""

    def __init__(self, fleetrun: str, folder: Path, setting: Setting, trials: int) -> None:
        self.fleetrun, self.folder, self.setting, self.trials = fleetrun, folder, setting, trials
        self.processor: list[float] = []
        self.resumes: list[float] = []
        self.reports: list[float] = []

    def time(self) -> float:
        home = Path(tempfile.mkdtemp(dir=self.folder))
        project = home / "project"
        project.mkdir()
        (project / "agent.sh").write_text(AGENT)
        (project / "plan.yaml").write_text(make_plan(self.setting, self.trials))
        command = [*CLEAN, f"HOME={home}", self.fleetrun]
        before = processor_seconds()
        seconds = time_command([*command, "plan.yaml"], project)
        self.processor.append((processor_seconds() - before) / self.trials)
        self.resumes.append(time_command([*command, "resume"], project) / self.trials)
        (archive,) = project.glob(".fleetrun/runs/*.tar.zst")
        self.reports.append(time_command([*command, "replay", str(archive), "--json"], project) / self.trials)
        patches = len(list(project.glob(".fleetrun/runs/*/patches/*")))
        if patches != self.trials:
            raise BenchError(f"`{self.setting.name}` left {patches} patches of {self.trials}")
        return seconds / self.trials


def run(options: Options) -> None:
    print("Whole runs, over their trials. Each trial has two views, a script for an agent, and one check.\n")
    fleetrun = find_built(options.build / "fleetrun")
    rows = []
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as folder:
        for setting in SETTINGS:
            studies = [Study(fleetrun, Path(folder), setting, trials) for trials in SIZES]
            walls = take_turns([study.time for study in studies], options.rounds)
            row = [setting.name]
            others = zip(*((study.processor, study.resumes, study.reports) for study in studies))
            for small, large in (walls, *others):
                growth = statistics.median(more / fewer for fewer, more in zip(small, large))
                times = ", ".join(format_seconds(statistics.median(each)) for each in (small, large))
                row.append(f"{times} ({growth:.2f})")
            rows.append(row)
    sizes = " and ".join(f"{size:,}" for size in SIZES)
    print_table([f"A trial among {sizes}", "Wall", "Processor", "Resume", "Report from the archive"], rows)
