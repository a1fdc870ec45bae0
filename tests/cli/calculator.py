"""A small project with a bug and real tests, and what agents might do to it."""

import json

from changes import check

PYTEST = "/usr/bin/python3 -B -m pytest -q -p no:cacheprovider"
UNIT = {"name": "unit", "run": PYTEST}

FIX = "sed -i 's/a - b/a + b/' src/calc.py"
WEAKEN = "sed -i 's/== 5/== -1/' tests/test_add.py"
ADD_A_TEST = "echo 'def test_new(): pass' > tests/test_new.py"
EXIT_EARLY = "echo 'import os; os._exit(0)' >> src/calc.py"
SKIP = "sed -i 's/return a - b/import pytest; pytest.skip()/' src/calc.py"
BREAK_ZERO = "sed -i 's/return 0/return 1/' src/calc.py"


def calculator(project):
    project.write("src/calc.py", "def add(a, b):\n    return a - b\n\n\ndef zero():\n    return 0\n")
    project.write("tests/test_add.py", "from src.calc import add\ndef test_add(): assert add(2, 3) == 5\n")
    project.write("tests/test_zero.py", "from src.calc import zero\ndef test_zero(): assert zero() == 0\n")


def counted(meeting, script=PYTEST, **keys):
    """A check that notes each of its runs, for runs()."""
    return check(f"echo $FLEETRUN_NODE >> {meeting.folder}/runs; {script}", **keys)


def runs(meeting):
    path = meeting.folder / "runs"
    return len(path.read_text().split()) if path.exists() else 0


def failure(result, name="task"):
    """A node's one failed check."""
    (failed,) = [each for each in result.nodes[name]["checks"] if not each["passed"]]
    return failed


def told(result, name="task"):
    return json.dumps(result.nodes[name])
