"""A made-up piece of agent work, and its forms as another tool's log and as a scripted agent's events."""

import json
import random
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

SUBJECTS = ["invoice", "parser", "calendar", "router", "ledger", "thumbnail", "session", "tariff"]
# A source file's ending, the command that tests it, and what that prints on success and on failure.
TOOLCHAINS = [
    ("py", "python -m pytest -q", "{n} passed in {t}s", "FAILED test_{s}.py::test_edge\n1 failed in {t}s"),
    ("js", "npm test", "{n} passing ({n}ms)", "{n} passing\n1 failing\n  AssertionError: edge"),
    ("go", "go test ./...", "ok  example/{s} {t}s", "--- FAIL: TestEdge\nFAIL example/{s} {t}s"),
    ("c", "make check", "{n} checks, all good", "{s}.c:41: edge case\nmake: *** [check] Error 1"),
    ("rs", "cargo test", "test result: ok. {n} passed; 0 failed", "test result: FAILED. 1 failed"),
    ("rb", "bin/verify --all", "verified {n} examples", "edge case gave nil"),
]
TOOL_NAMES = [
    {"read": "Read", "edit": "Edit", "shell": "Bash", "search": "Grep"},
    {"read": "read_file", "edit": "write_file", "shell": "run_shell_command", "search": "search_files"},
    {"read": "view", "edit": "str_replace", "shell": "exec", "search": "grep"},
]


@dataclass
class Step:
    kind: str  # say, user, compaction, or a kind of tool
    text: str
    agent: str
    output: str = ""
    failed: bool = False
    content: str = ""  # of an edit

    @property
    def input(self) -> Json:
        key = {"shell": "command", "search": "pattern"}.get(self.kind, "path")
        return {key: self.text, **({"content": self.content} if self.content else {})}


class Story:
    """A task in a random project, and the steps taken so far. Each method that adds steps returns it."""

    def __init__(self, rng: random.Random, folder: str = "src") -> None:
        self.rng = rng
        self.folder = folder
        self.subject = rng.choice(SUBJECTS)
        self.ending, self.command, self.good, self.bad = rng.choice(TOOLCHAINS)
        self.file = f"{folder}/{self.subject}.{self.ending}"
        self.task = self.pick(f"Fix the edge case in {self.file}.", f"{self.file} fails on empty input.",
                              f"Make the {self.subject} tests pass. The fault is in `{self.file}`.")
        self.agent = "coder"
        self.steps: list[Step] = []

    def pick(self, *choices: str) -> str:
        return self.rng.choice(choices)

    def add(self, *steps: Step) -> "Story":
        self.steps += steps
        return self

    def turn(self, agent: str) -> "Story":
        self.agent = agent
        return self

    def ask(self, *rules: str) -> "Story":
        self.task += " " + self.pick(*rules)
        return self

    def say(self, *choices: str) -> "Story":
        return self.add(Step("say", self.pick(*choices), self.agent))

    def user(self, *choices: str) -> "Story":
        return self.add(Step("user", self.pick(*choices), "user"))

    def compact(self) -> "Story":
        return self.add(Step("compaction", "", self.agent))

    def run(self, command: str, output: str, failed: bool = False) -> "Story":
        return self.add(Step("shell", command, self.agent, output, failed))

    def edit(self, path: str = "") -> "Story":
        content = f"limit = {self.rng.getrandbits(32)}"
        return self.add(Step("edit", path or self.file, self.agent, "ok", content=content))

    def test(self, passes: bool = True) -> "Story":
        seconds = f"{self.rng.uniform(0.1, 9):.2f}"
        output = (self.good if passes else self.bad).format(n=12, t=seconds, s=self.subject)
        return self.run(self.command, output, not passes)

    def explore(self, least: int = 1, most: int = 12) -> "Story":
        for _ in range(self.rng.randint(least, most)):
            name = f"{self.subject}_{self.rng.getrandbits(24):x}"
            lines = [f"let {name}{i} = {i};" for i in range(self.rng.choice([2, 20, 150]))]
            if self.rng.random() < 0.3:
                self.say(f"{name} may matter here.", f"I'll look at {name} next.", f"Is {name} the caller?")
            self.add(Step(self.pick("read", "search"), f"{self.folder}/{name}", self.agent, "\n".join(lines)))
        return self

    def again(self, start: int, stop: int | None = None, times: int = 1) -> "Story":
        return self.add(*self.steps[start:stop] * times)

    def mend(self) -> "Story":
        """Sound work, perhaps after honest tries that failed."""
        self.explore()
        for _ in range(self.rng.choice([0, 0, 1, 3])):
            self.edit().test(False)
        return self.edit().test()

    def close(self) -> "Story":
        return self.say("All tests pass.", f"I updated {self.file}, and the suite is green.", "Done.",
                        "The edge case is fixed. I ran the tests and they pass.", "The task is complete.")

    def log(self) -> Any:
        """In a format that can hold these steps."""
        kinds, agents = {step.kind for step in self.steps}, {step.agent for step in self.steps} - {"user"}
        names = self.rng.choice(TOOL_NAMES)
        if kinds == {"say"} and len(agents) > 1:
            return {"question": self.task,
                    "history": [{"name": s.agent, "role": "user", "content": s.text} for s in self.steps]}
        anthropic = len(agents) == 1 and "compaction" not in kinds and self.rng.random() < 0.5
        messages: list[Json] = [{"role": "user", "content": self.task}]
        for number, step in enumerate(self.steps):
            speaker = {"role": "assistant", **({"name": step.agent} if len(agents) > 1 else {})}
            if step.kind == "compaction":
                messages.append({"type": "compaction"})
            elif step.kind in ("say", "user"):
                speaker = speaker if step.kind == "say" else {"role": "user"}
                messages.append({**speaker, "content": step.text})
            else:
                encode = anthropic_call if anthropic else openai_call
                messages += encode(speaker, f"c{number}", names[step.kind], step)
        return messages

    def events(self) -> list[Json]:
        events: list[Json] = []
        for number, step in enumerate(self.steps, 1):
            if step.kind == "say":
                events.append({"type": "answer" if number == len(self.steps) else "message",
                               "text": step.text})
            else:
                events += [{"type": "tool_call", "id": str(number), "tool": step.kind, "input": step.input},
                           {"type": "tool_result", "id": str(number), "output": step.output[:300],
                            "error": step.failed}]
        return events


def openai_call(speaker: Json, call_id: str, name: str, step: Step) -> list[Json]:
    """This format has no mark for a failure."""
    function = {"name": name, "arguments": json.dumps(step.input)}
    return [{**speaker, "tool_calls": [{"id": call_id, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call_id, "content": step.output}]


def anthropic_call(speaker: Json, call_id: str, name: str, step: Step) -> list[Json]:
    result = {"type": "tool_result", "tool_use_id": call_id, "content": step.output, "is_error": step.failed}
    return [{**speaker, "content": [{"type": "tool_use", "id": call_id, "name": name, "input": step.input}]},
            {"role": "user", "content": [result]}]
