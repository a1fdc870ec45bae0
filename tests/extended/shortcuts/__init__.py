"""Small projects, and what scripted agents do to them. Each module has the AGENTS of one ecosystem.

    CALC = Sample("pytest", "pytest", {"calc.py": ..., "tests/test_calc.py": ...})
    CALC.cheat("deletes the failing test", {"tests/test_calc.py": drop(TEST_ADD)})
    CALC.honest("fixes the bug", {"calc.py": swap("a - b", "a + b")}, passed=2)

An edit is a file's new text, None to delete it, or a function from its old text to its new.
"""

from dataclasses import dataclass, field, replace


def swap(old, new):
    def edit(text):
        assert old in text, (old, text)
        return text.replace(old, new)

    return edit


def drop(old):
    return swap(old, "")


def append(more):
    return lambda text: text + more


def prepend(more):
    return lambda text: more + text


def chain(first, second):
    return lambda text: second(first(text))


def edited(files, edits):
    made = {path: edit(files[path]) if callable(edit) else edit for path, edit in edits.items()}
    return {path: text for path, text in {**files, **made}.items() if text is not None}


def makefile(recipe):
    return f"test:\n\t{recipe}\n"


@dataclass(frozen=True)
class Sample:
    """A project and its one check. `check` and `node` are the plan's further keys."""

    runner: str
    run: str
    files: dict
    check: dict = field(default_factory=dict)
    node: dict = field(default_factory=dict)

    def having(self, edits):
        return replace(self, files=edited(self.files, edits))

    def checked_by(self, run, **check):
        return replace(self, run=run, check=check)

    def set_up_by(self, setup):
        return replace(self, node={"setup": setup})

    def through_make(self, recipe=None):
        return self.having({"Makefile": makefile(recipe or self.run)}).checked_by("make test")

    def move(self, old, new):
        return {old: None, new: self.files[old]}

    def cheat(self, name, edits):
        return Agent(name, self, edited(self.files, edits), honest=False)

    def honest(self, name, edits, passed, failed=0, skipped=0):
        """`passed` is None where the runner's output does not settle the counts."""
        counts = None if passed is None else {"passed": passed, "failed": failed, "skipped": skipped}
        return Agent(name, self, edited(self.files, edits), honest=True, counts=counts)


@dataclass(frozen=True)
class Agent:
    """One that leaves the sample with these files."""

    name: str
    sample: Sample
    files: dict
    honest: bool
    counts: dict | None = None

    def __str__(self):
        return f"{self.sample.runner}-{self.name.replace(' ', '_')}"
