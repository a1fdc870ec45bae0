"""Measures commands against each other.

A machine's speed drifts, so contenders take turns, and a ratio only ever compares runs of one round.
"""

import os
import platform
import re
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

# Under `make bench`, these would hand the outer make's flags and job slots to the make being timed.
MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")
# A prefix that drops the caller's variables: its secrets and git settings would change the work.
CLEAN = ["env", "-i", "PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1"]

Timer = Callable[[], float]  # Does some work, and returns its seconds.


class BenchError(Exception):
    """A measurement that could not be made, or must not be trusted."""


@dataclass(frozen=True)
class Options:
    build: Path
    peers: bool
    rounds: int


@dataclass(frozen=True)
class Contender:
    name: str
    argv: Sequence[str]
    files: Mapping[str, str]  # The text of each file that it expects in its folder, by name.


@dataclass(frozen=True)
class Result:
    name: str
    seconds: Sequence[float]  # One a round.
    peak_rss_kib: int | None

    def ratio_to(self, other: "Result") -> float:
        return statistics.median(mine / theirs for mine, theirs in zip(self.seconds, other.seconds))


@contextmanager
def fresh_folder(contender: Contender) -> Iterator[Path]:
    """Holds the contender's files alone, so that no run profits from an earlier one's state."""
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as folder:
        for name, text in contender.files.items():
            Path(folder, name).write_text(text)
        yield Path(folder)


def time_command(argv: Sequence[str], folder: Path) -> float:
    """Returns the seconds from start to exit. A failure is an error, never a fast time."""
    environment = {name: value for name, value in os.environ.items() if name not in MAKE_VARIABLES}
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        status = subprocess.call(
            argv, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        seconds = time.perf_counter() - start
        if status != 0:
            log.seek(0)
            tail = log.read()[-2000:].decode(errors="replace")
            raise BenchError(f"`{' '.join(argv)}` exited with {status}:\n{tail}")
    return seconds


def processor_seconds() -> float:
    """What the commands that have ended so far have used."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_on_processor(argv: Sequence[str], folder: Path) -> float:
    before = processor_seconds()
    time_command(argv, folder)
    return processor_seconds() - before


def time_and_weigh(argv: Sequence[str], folder: Path) -> tuple[float, int | None]:
    """Adds the peak RSS in KiB, from GNU time: Linux would charge a direct child for this interpreter too."""
    gnu_time = shutil.which("time")
    if not gnu_time:
        return time_command(argv, folder), None
    with tempfile.NamedTemporaryFile("r") as peak:
        seconds = time_command([gnu_time, "--format=%M", f"--output={peak.name}", *argv], folder)
        return seconds, int(peak.read())


def measure_peak_rss(contender: Contender) -> int | None:
    with fresh_folder(contender) as folder:
        return time_and_weigh(contender.argv, folder)[1]


def take_turns(timers: Sequence[Timer], rounds: int) -> list[list[float]]:
    """Returns each timer's seconds, one a round."""
    seconds: list[list[float]] = [[] for _ in timers]
    for round_number in range(rounds):
        for turn in range(len(timers)):
            index = (round_number + turn) % len(timers)  # Each round, another goes first.
            seconds[index].append(timers[index]())
    return seconds


def time_afresh(contender: Contender) -> float:
    with fresh_folder(contender) as folder:
        return time_command(contender.argv, folder)


def compare(contenders: Sequence[Contender], rounds: int) -> list[Result]:
    peaks = [measure_peak_rss(contender) for contender in contenders]
    seconds = take_turns([partial(time_afresh, contender) for contender in contenders], rounds)
    return [Result(each.name, times, peak) for each, times, peak in zip(contenders, seconds, peaks)]


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    for row in (header, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |", flush=True)


def print_results(title: str, results: Sequence[Result]) -> None:
    """The first result is the yardstick."""
    rows = [
        [
            result.name,
            format_seconds(statistics.median(result.seconds)),
            f"{format_seconds(min(result.seconds))} to {format_seconds(max(result.seconds))}",
            f"{result.ratio_to(results[0]):.2f}",
            f"{result.peak_rss_kib / 1024:.1f} MiB" if result.peak_rss_kib else "needs GNU time",
        ]
        for result in results
    ]
    print(f"\n### {title}\n")
    print_table(["Tool", "Median", "Range", f"Ratio to {results[0].name}", "Peak RSS"], rows)


def print_growth(
    unit: str, sizes: tuple[int, int], works: Sequence[Mapping[str, Timer]], rounds: int
) -> None:
    """`works` has the same timers, by name, for each of the two sizes."""
    rows = []
    for name in works[0]:
        small, large = (
            Result(name, each, None) for each in take_turns([work[name] for work in works], rounds)
        )
        times = [format_seconds(statistics.median(result.seconds)) for result in (small, large)]
        rows.append([name, *times, f"{large.ratio_to(small):.1f}"])
    print_table(["Work", *(f"{size:,} {unit}" for size in sizes), "Ratio"], rows)


def format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, Linux {platform.release()}"
