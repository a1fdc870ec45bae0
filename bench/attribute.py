"""How fast `fleetrun attribute` reads generated traces, by format and by length."""

import json
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.harness import BenchError, Options, print_table, take_turns, time_and_weigh, time_on_processor
from bench.tools import find_built

SHORT, LONG = 10_000, 100_000
SEED = 1
TASK = "Make the tests of the parser pass."
WORDS = (
    "the a of to and in it that this I we will next then now file test parser value result line output check "
    "function returns found error passed reading should because module input search page answer number 12 407"
).split()


@dataclass(frozen=True)
class Turn:
    """Three steps: a remark, a call and its result."""

    id: str
    remark: str
    tool: str
    arguments: dict[str, str]
    output: str


def turns(steps: int, terse: bool = False) -> Iterator[Turn]:
    chance = random.Random(SEED)

    def prose(lines: int) -> str:
        if terse:
            return chance.choice(WORDS)
        return "\n".join(" ".join(chance.choices(WORDS, k=12)) + "." for _ in range(lines))

    for number in range(steps // 3):
        path = f"src/part{chance.randrange(500)}.c"
        tool, arguments = chance.choice(
            [
                ("Read", {"file_path": path}),
                ("Edit", {"file_path": path, "new_string": prose(2)}),
                ("Bash", {"command": f"make test ONLY={path}"}),
            ]
        )
        remark, output = prose(chance.randint(1, 6)), prose(chance.randint(1, 30))
        yield Turn(f"call_{number}", remark, tool, arguments, output)


def who_and_when(steps: int) -> str:
    history = [{"role": "human", "content": TASK}]
    for turn in turns(steps):
        history += [
            {"role": "Orchestrator (thought)", "content": turn.remark},
            {"role": "Orchestrator (-> Coder)", "content": f"Use {turn.tool} with {turn.arguments}."},
            {"role": "Coder", "content": turn.output},
        ]
    return json.dumps({"question": TASK, "history": history})


def openai(steps: int, terse: bool = False) -> str:
    messages: list[object] = [{"role": "user", "content": TASK}]
    for turn in turns(steps, terse):
        function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        call = {"id": turn.id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": turn.remark, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": turn.id, "content": turn.output})
    return json.dumps(messages)


def anthropic_messages(steps: int) -> Iterator[dict[str, object]]:
    yield {"role": "user", "content": TASK}
    for turn in turns(steps):
        call = {"type": "tool_use", "id": turn.id, "name": turn.tool, "input": turn.arguments}
        result = {"type": "tool_result", "tool_use_id": turn.id, "content": turn.output}
        yield {"role": "assistant", "content": [{"type": "text", "text": turn.remark}, call]}
        yield {"role": "user", "content": [result]}


def anthropic(steps: int) -> str:
    return json.dumps(list(anthropic_messages(steps)))


def claude_code(steps: int) -> str:
    events = ({"type": message["role"], "message": message} for message in anthropic_messages(steps))
    return "".join(json.dumps(event) + "\n" for event in events)


FORMATS: dict[str, Callable[[int], str]] = {
    "who-and-when": who_and_when,
    "openai": openai,
    "openai, one word a message": partial(openai, terse=True),
    "anthropic": anthropic,
    "claude": claude_code,
}


def measure(fleetrun: str, name: str, folder: Path, rounds: int) -> list[str]:
    commands, sizes = [], []
    for steps in (SHORT, LONG):
        path = folder / f"{steps}.json"
        sizes.append(path.write_text(FORMATS[name](steps)) / 1e6)
        commands.append([fleetrun, "attribute", "--json", str(path)])
        found = json.loads(subprocess.run(commands[-1], capture_output=True).stdout or "{}")
        if found.get("format") != name.split(",")[0] or not found["blame"]:
            raise BenchError(f"{steps} steps of {name} were not attributed: {found}")
    short, long = take_turns([partial(time_on_processor, argv, folder) for argv in commands], rounds)
    peak = time_and_weigh(commands[1], folder)[1]
    return [
        name,
        f"{sizes[1]:.0f} MB",
        f"{sizes[0] / statistics.median(short):.0f}",
        f"{sizes[1] / statistics.median(long):.0f}",
        f"{statistics.median(more / less for more, less in zip(long, short)):.1f}",
        f"{peak / 1024:.0f} MiB" if peak else "needs GNU time",
    ]


def run(options: Options) -> None:
    print("Processor time, from start to exit. Ten times the steps should take ten times as long.\n")
    fleetrun = find_built(options.build / "fleetrun")
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as folder:
        rows = [measure(fleetrun, name, Path(folder), options.rounds) for name in FORMATS]
    speeds = [f"MB/s at {steps:,} steps" for steps in (SHORT, LONG)]
    print_table(["Format", "Longer trace", *speeds, "Time ratio", "Peak RSS"], rows)
