"""Times fleetrun beside its peers, and prints the results as Markdown."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from bench import (
    agents,
    attribute,
    backlog,
    bus,
    cache,
    check,
    commands,
    history,
    output,
    sandbox,
    schedule,
    spawn,
    trials,
    workspaces,
)
from bench.harness import BenchError, Options, describe_machine

BENCHMARKS: dict[str, Callable[[Options], None]] = {
    "spawn": spawn.run,
    "check": check.run,
    "schedule": schedule.run,
    "commands": commands.run,
    "history": history.run,
    "cache": cache.run,
    "agents": agents.run,
    "attribute": attribute.run,
    "output": output.run,
    "workspaces": workspaces.run,
    "sandbox": sandbox.run,
    "backlog": backlog.run,
    "trials": trials.run,
    "bus": bus.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, metavar="DIR", help="holds fleetrun, bench/bare")
    parser.add_argument("--no-peers", action="store_true", help="time only the bare loop and fleetrun")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="timed runs of each (default: 5)")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)} (default: all)")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"no benchmark is named {name}; choose from {', '.join(BENCHMARKS)}")

    options = Options(arguments.build.resolve(), peers=not arguments.no_peers, rounds=arguments.rounds)
    print(f"{describe_machine()}. Times are medians of {options.rounds} interleaved runs.")
    try:
        for name in arguments.names or BENCHMARKS:
            print(f"\n## {name}\n", flush=True)
            BENCHMARKS[name](options)
    except BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
