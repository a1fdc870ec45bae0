"""Agents' streams: how soon a loop is stopped, what many at once cost, and how fast they are parsed."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

from bench.harness import BenchError, Contender, Options, compare, print_results, print_table
from bench.tools import find_built

REPOSITORY = Path(__file__).resolve().parents[1]
SEED = 1
LOOP_CALLS, LOOP_TOKENS = 30, 1000
AGENTS, STEPS, STEP_SECONDS = 64, 100, 0.02
PARSED_SIZE = 50 * 10**6

# Stamps the time before each result, so that its last stamp is the moment of the breach. Its child holds a
# pipe to the benchmark, which closes when the agent and all that it started are gone.
LOOPER = f"""
exec 3> "$1"; sleep 60 &
for i in $(seq {LOOP_CALLS}); do
  echo '{{"type":"tool_call","id":"1","tool":"shell","input":{{"command":"make test"}}}}'
  echo '{{"type":"usage","input_tokens":{LOOP_TOKENS}}}'
  date +%s.%N >&3
  echo '{{"type":"tool_result","id":"1","output":"1 failed"}}'
  sleep 0.2
done
kill $!; echo '{{"type":"answer","text":"gave up"}}'
"""

STREAMER = f"""
import sys, time
lines = open(sys.argv[1]).readlines()
for start in range(0, len(lines), 4):
    print("".join(lines[start:start + 4]), end="", flush=True)
    time.sleep({STEP_SECONDS})
print('{{"type":"answer","text":"done"}}')
"""


def working_trace(steps: int) -> str:
    """Four events a step, whose results are pieces of source code of log-normal length."""
    chance = random.Random(SEED)
    source = "".join(path.read_text() for path in sorted(REPOSITORY.glob("runner/core/*.c")))
    events: list[dict[str, object]] = []
    for step in range(steps):
        start, size = chance.randrange(len(source) // 2), min(int(chance.lognormvariate(6.5, 1.3)), 30_000)
        events += [
            {"type": "message", "text": "I will read the next file."},
            {"type": "tool_call", "id": str(step), "tool": "read", "input": {"path": f"src/{step}.c"}},
            {"type": "tool_result", "id": str(step), "output": source[start:start + size]},
            {"type": "usage", "input_tokens": 1200, "output_tokens": 80},
        ]
    return "".join(json.dumps(event) + "\n" for event in events)


def plan_of(run: list[str], count: int, role: dict[str, int], *writable: str) -> str:
    agent = {"uses": "command", "run": run, "output": "events", "slots": count}
    nodes = {f"n{number}": {"prompt": "Work.", "writes": [], "role": role} for number in range(count)}
    fleet = {"agents": {"stand-in": agent}, "policy": {"writable": writable}}
    return json.dumps({"fleet": fleet, "nodes": nodes})


def run_looper(fleetrun: str, max_repeats: int) -> tuple[float, int, int]:
    """Returns the seconds from its last call to its end, its tokens, and the run's milliseconds."""
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as outside:
        pipe = f"{outside}/pipe"
        subprocess.run(["mkfifo", pipe], check=True)
        plan = plan_of(["sh", "-c", LOOPER, "sh", pipe], 1, {"max_repeats": max_repeats}, outside)
        Path(project, "plan.yaml").write_text(plan)
        command = [fleetrun, "plan.yaml", "--json"]
        with subprocess.Popen(command, cwd=project, stdout=PIPE, stderr=DEVNULL) as process:
            stamps = Path(pipe).read_text().split()
            gone = time.time()
            report = json.loads(process.communicate()[0])
    if len(stamps) != min(max_repeats, LOOP_CALLS):
        raise BenchError(f"the looping agent made {len(stamps)} calls under max_repeats: {max_repeats}")
    return gone - float(stamps[-1]), report["usage"]["input_tokens"], report["duration_ms"]


def measure_loop(fleetrun: str, rounds: int) -> None:
    stopped = [run_looper(fleetrun, 4) for _ in range(rounds)]
    _, tokens, milliseconds = run_looper(fleetrun, LOOP_CALLS + 1)
    delays = [seconds * 1000 for seconds, _, _ in stopped]
    delay = f"{statistics.median(delays):.0f} ms, at most {max(delays):.0f}"
    print(f"\n### An agent that would repeat one call {LOOP_CALLS} times\n")
    print_table(
        ["Contract", "Breach to no process left", "Tokens", "Run"],
        [
            ["held live", delay, str(stopped[0][1]), f"{stopped[0][2]} ms"],
            ["audited afterwards", "", str(tokens), f"{milliseconds} ms"],
        ],
    )


def measure_crowd(fleetrun: str, rounds: int) -> None:
    agent = [sys.executable, "-S", "streamer.py", "trace.jsonl"]
    plan = plan_of(agent, AGENTS, {})
    files = {"streamer.py": STREAMER, "trace.jsonl": working_trace(STEPS), "plan.yaml": plan}
    bare = f'for i in $(seq {AGENTS}); do "$@" > /dev/null & done; wait'
    contenders = [
        Contender("bare", ["sh", "-c", bare, "sh", *agent], files),
        Contender("fleetrun", [fleetrun, "plan.yaml"], files),
    ]
    print_results(f"{AGENTS} agents at once, {4 * STEPS} events each", compare(contenders, rounds))


def measure_parsing(parse: str, rounds: int) -> None:
    samples = {"command": working_trace(2000)}
    for path in sorted(REPOSITORY.glob("tests/fixtures/streams/*/read-edit-shell*.jsonl")):
        samples[path.parent.name] = path.read_text()
    rows = []
    for kind, sample in samples.items():
        with tempfile.NamedTemporaryFile("w") as stream:
            stream.write(sample * (PARSED_SIZE // len(sample)))
            stream.flush()
            runs = [subprocess.check_output([parse, kind, stream.name]).split() for _ in range(rounds)]
            seconds = statistics.median(float(seconds) for seconds, _ in runs)
            rows.append([kind, f"{stream.tell() / seconds / 1e6:.0f} MB/s", runs[0][1].decode()])
    print("\n### From an agent's output to events\n")
    print_table(["Stream", "Speed", "Events"], rows)


def run(options: Options) -> None:
    print("The agents are scripts, and the CLIs' streams are recordings, repeated.")
    fleetrun = find_built(options.build / "fleetrun")
    measure_loop(fleetrun, options.rounds)
    measure_crowd(fleetrun, options.rounds)
    measure_parsing(find_built(options.build / "bench/parse"), options.rounds)
