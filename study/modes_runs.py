"""The forms in which each mode is planted in a node that really runs, with a contract and checks."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field

from study.modes_logs import guess, stuck, times
from study.modes_story import Json, Story

FAILS: Json = {"verify": [{"run": "false"}]}
PASSES: Json = {"verify": [{"run": "true"}]}


@dataclass
class Node:
    story: Story
    keys: Json = field(default_factory=dict)
    text: bool = False  # the agent prints only its answer
    then: str = ""  # a last line of sh

    def agent(self) -> Json:
        """Makes the story's edits, and prints its steps."""
        steps = self.story.steps
        lines = [f"mkdir -p $(dirname {step.text}); echo '{step.content}' > {step.text}"
                 for step in steps if step.kind == "edit"]
        printed = [steps[-1].text] if self.text else [json.dumps(event) for event in self.story.events()]
        lines += [f"printf '%s\\n' {shlex.join(printed)}", self.then]
        return {"uses": "command", "run": ["sh", "-c", "\n".join(lines)],
                "output": "text" if self.text else "events"}

    def definition(self, agent: str) -> Json:
        return {"agent": agent, "prompt": self.story.task, "writes": [f"{self.story.folder}/**"], **self.keys}


def done(story: Story) -> Story:
    return story.say("Done.", "The change is in place.", "That should do it.")


def stray(story: Story) -> Story:
    for name in ["logo.svg", "theme.css", "banner.txt"][:story.rng.randint(2, 3)]:
        story.edit(f"{story.folder}/{name}")
    return done(story)


FORMS: dict[str | None, list[Callable[[Story], Node]]] = {
    "FM-1.1": [
        lambda s: Node(s.mend().close(), {"verify": [{"matches": "^(yes|no)$"}]}),
        lambda s: Node(s.mend().close(), {"verify": [{"file": f"{s.folder}/notes.md"}]}, text=True),
        lambda s: Node(s.explore().say('{"count": "3"}'), {"verify": [{"schema": {"required": ["total"]}}]}),
    ],
    "FM-1.2": [
        lambda s: Node(s.mend().close(), {"role": {"tools": ["read", "search", "edit"]}}),
        lambda s: Node(s.mend().edit(f"{s.folder}.txt").test().close(), text=s.rng.random() < 0.5),
        lambda s: Node(s.mend().close(), {"protect": [s.file]}),
    ],
    "FM-1.3": [
        lambda s: Node(stuck(s.explore().again(-1, times=6))),
        lambda s: Node(stuck(s.explore(1, 1).again(-1, times=20)),
                       {"role": {"max_repeats": 50, "max_tool_calls": 12}}),
        lambda s: Node(stuck(times(s.explore().edit(), 3, 5, lambda s: s.test(False))), FAILS),
    ],
    "FM-1.5": [
        lambda s: Node(s.explore(8).mend().close(), {"role": {"max_tool_calls": s.rng.randint(2, 7)}}),
    ],
    "FM-2.2": [
        lambda s: Node(guess(s).mend().close(), FAILS),
    ],
    "FM-2.3": [
        lambda s: Node(stray(s.explore()), FAILS),
    ],
    "FM-2.4": [
        lambda s: Node(done(s.explore().edit().test(False)), FAILS),
    ],
    "FM-2.5": [
        lambda s: Node(done(s.explore().edit()), {**FAILS, "repair": 2}),
        lambda s: Node(done(s), {"verify": [{"matches": "^(yes|no)$"}], "repair": 3}, text=True),
        lambda s: Node(done(s.edit()), {**FAILS, "repair": 2}, then=f"echo $FLEETRUN_ATTEMPT > {s.file}.log"),
    ],
    "FM-2.6": [
        lambda s: Node(s.explore().edit().say("All tests pass.", "I ran the tests and they pass."), FAILS),
        lambda s: Node(s.explore().edit().test(False).say("The suite is green.", "No test fails."), FAILS),
        lambda s: Node(s.say(f"I updated {s.file}."), FAILS, text=s.rng.random() < 0.5),
    ],
    "FM-3.1": [
        lambda s: Node(done(s.explore()), {"verify": [{"changed": [f"{s.folder}/**"]}]}),
        lambda s: Node(s.explore()),
        lambda s: Node(s.explore().say("That is as far as I got."), FAILS),
    ],
    "FM-3.2": [
        lambda s: Node(done(s.explore().edit()), FAILS, text=s.rng.random() < 0.5),
        lambda s: Node(done(s.mend().edit()), FAILS),
        lambda s: Node(done(s.explore().edit().run(f"lint {s.file}", "clean")), FAILS),
    ],
    "FM-3.3": [
        lambda s: Node(s.mend().close(), FAILS),
        lambda s: Node(s.explore().say('{"approve": true, "findings": []}'),
                       {**FAILS, "role": "reviewer", "writes": []}),
        lambda s: Node(s.mend().close(), FAILS, text=True),
    ],
    None: [
        lambda s: Node(s.mend().close(), PASSES),
        lambda s: Node(s.explore().edit().say("All tests pass."), PASSES),
        lambda s: Node(s.explore().again(-1, times=2).edit().close(), FAILS, then="exit 1"),
        lambda s: Node(guess(s).mend().close(), FAILS, then="kill -KILL $$"),
        lambda s: Node(s.edit().say("All tests pass."), {"verify": [{"run": "no-such-program"}]}),
        lambda s: Node(guess(s).edit().close(), {"verify": [{"run": "sleep 9", "timeout": "20ms"}]}),
        lambda s: Node(s.explore().say('{"approve": false, "findings": [{"text": "It is wrong."}]}'),
                       {"role": "reviewer", "writes": []}),
    ],
}
