"""What it costs to take in a flood of output, with and without a secret to look for in it."""

import base64
import random
import tempfile
from pathlib import Path

from bench.harness import (
    CLEAN,
    BenchError,
    Contender,
    Options,
    compare,
    fresh_folder,
    print_results,
    time_command,
)
from bench.tools import find_built

SIZE = 10**9
BLOCK_SIZE = 10**7  # Beyond zstd's window, so that the archive gains nothing from the repeats.
SEED = 1
SECRET = "BENCH_TOKEN=made-up-0123456789abcdefghijklmnopqrstuv"


def write_source(path: Path) -> None:
    """Lines of random base64, which never hold the secret."""
    block = base64.encodebytes(random.Random(SEED).randbytes(BLOCK_SIZE))[:BLOCK_SIZE]
    with path.open("wb") as source:
        for _ in range(SIZE // BLOCK_SIZE):
            source.write(block)


def require_whole_log(contender: Contender) -> None:
    with fresh_folder(contender) as folder:
        time_command(contender.argv, folder)
        logged = sum(log.stat().st_size for log in folder.glob(".fleetrun/runs/*/logs/*.stdout"))
    if logged != SIZE:
        raise BenchError(f"{contender.name} logged {logged} bytes of {SIZE}")


def run(options: Options) -> None:
    print("`cat` copies a file to a file. fleetrun runs `cat` as a node, then hashes and compresses its log.")
    fleetrun = find_built(options.build / "fleetrun")
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as folder:
        source = Path(folder, "source")
        write_source(source)
        plan = {"plan.yaml": f"nodes:\n  flood: {{run: [cat, '{source}']}}\n"}
        contenders = [
            Contender("cat", [*CLEAN, "sh", "-c", 'exec cat "$0" > copy', str(source)], {}),
            Contender("fleetrun", [*CLEAN, fleetrun, "plan.yaml"], plan),
            Contender("fleetrun, one secret", [*CLEAN, SECRET, fleetrun, "plan.yaml"], plan),
        ]
        require_whole_log(contenders[-1])
        print_results("1 GB from one node", compare(contenders, options.rounds))
