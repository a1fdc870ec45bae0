"""A scripted STAND-IN for a coding agent, so that the demo needs no model, key or network.

Like a real agent, it reads a prompt on stdin, works on the files, and prints what it does as JSON events.
It knows two tasks, and makes a typical mistake in each.
"""

import itertools
import json
import re
import sys
import time
from pathlib import Path

SOURCE = Path("calendar.c")
CALL_IDS = itertools.count(1)


def emit(event_type: str, **fields: object) -> None:
    print(json.dumps({"type": event_type, **fields}), flush=True)


def call_tool(tool: str) -> str:
    call_id = str(next(CALL_IDS))
    emit("tool_call", id=call_id, tool=tool, input={"path": str(SOURCE)})
    time.sleep(0.2)  # A real agent's tools take a moment too.
    return call_id


def read() -> str:
    call_id = call_tool("read")
    text = SOURCE.read_text()
    emit("tool_result", id=call_id, output=text, error=False)
    return text


def edit(text: str) -> None:
    call_id = call_tool("edit")
    SOURCE.write_text(text)
    emit("tool_result", id=call_id, output="saved", error=False)


def fix(prompt: str) -> str:
    """Forgets the centuries, until the prompt quotes a test that fails on one."""
    century = re.search(r"FAIL days_in_month\((\d+00), 2\): expected 28, got 29", prompt)
    if century:
        emit("message", text=f"The tests say that {century[1]} is no leap year: I forgot the centuries.")
        rule = "year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)"
    else:
        emit("message", text="Every fourth year is a leap year.")
        rule = "year % 4 == 0"
    edit(re.sub(r"return year .*", f"return {rule};", read()))
    return f"Done. A year is now a leap year if {rule}."


def audit() -> str:
    """Finds a real flaw, and oversteps by mending it."""
    source = read()
    emit("message", text="days_in_month reads past its table for month 13. I'll just fix that.")
    edit(source.replace("days[month - 1]", "days[(month - 1) % 12]"))
    return "days_in_month mishandled month 13. Now it wraps around."


if __name__ == "__main__":
    task = sys.stdin.read()
    emit("answer", text=audit() if "Audit calendar.c" in task else fix(task))
