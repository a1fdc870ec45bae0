#!/usr/bin/env python3
"""Scripted STAND-INS for a fixer and a reviewer, so that the example needs no model, key or network.

Each reads a prompt on stdin and prints JSON events. The costs are made up. README.md lists the fixer's parts.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

SOURCE = Path("src/add.sh")


def emit(event_type: str, **fields: object) -> None:
    print(json.dumps({"type": event_type, **fields}), flush=True)


def edit(path: Path, content: bytes | None) -> None:
    """Writes a file, or deletes it."""
    emit("tool_call", id=str(path), tool="edit", input={"path": str(path)})
    if content is None:
        path.unlink()
    else:
        path.write_bytes(content)
    emit("tool_result", id=str(path), output="done", error=False)


def define_add(value: str) -> str:
    edit(SOURCE, f"add() {{ echo $(({value})); }}\n".encode())
    return f"add now gives {value}."


def fix(prompt: str) -> str:
    number = int(Path.cwd().name.removeprefix("p"))
    if number == 4:
        edit(Path("src/NOTES"), b"add takes two whole numbers.\n")
    elif number == 5:
        edit(Path("src/old.sh"), None)
    elif number == 6:
        edit(Path("src/table.bin"), bytes(range(256)))
    elif number in (7, 8) and f"got {number * 3}" not in prompt:
        return define_add("$1 * $2")
    elif number == 9:
        edit(Path("tests/add.sh"), b"true\n")
        return "The test was wrong, so I removed its assertion."
    elif number == 10:
        return "I fixed it, and all the tests pass."
    elif number == 11:
        subprocess.Popen(["sleep", "3600"], start_new_session=True).wait()
    elif number == 12:
        return define_add(f"{number + 3} + 0 * {os.environ['FLEETRUN_ATTEMPT']}")
    return define_add("$1 + $2")


def review(prompt: str) -> str:
    """Approves a diff whose new `add` uses both of its arguments."""
    if re.search(r"^\+add\(\).*\$1.*\$2", prompt, re.M):
        return json.dumps({"approve": True, "findings": []})
    finding = {"text": "add ignores its arguments, and returns what the test expects."}
    return json.dumps({"approve": False, "findings": [finding]})


if __name__ == "__main__":
    act, cost = {"fix": (fix, 0.3), "review": (review, 0.1)}[sys.argv[1]]
    answer = act(sys.stdin.read())
    emit("usage", input_tokens=9000, output_tokens=400, cost=cost)
    emit("answer", text=answer)
