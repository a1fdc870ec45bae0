"""Stand-ins for the tests of planners and reviewers."""

import json

from changes import agent
from support import say


def verdict(approve, **findings):
    """A reviewer's answer, with a finding for each task named. Write `plan__a` for `plan/a`."""
    listed = [{"task": task.replace("__", "/"), "text": text} for task, text in findings.items()]
    return say(json.dumps({"approve": approve, "findings": listed}))


APPROVE = verdict(True)


def reviewer(*attempts, **keys):
    return agent(*attempts, role="reviewer", **keys)


def tasks(*listed):
    """A planner's answer. Each task has a goal unless it says otherwise."""
    return say(json.dumps({"tasks": [{"goal": f"Do {task.get('id')}.", **task} for task in listed]}))


def prompt_of(result, name, attempt=1):
    stem = name.replace("/", "%2F").replace(":", "%3A").replace("#", "%23")
    return result.archive.files[f"prompts/{stem}.{attempt}.md"].decode()


def attempts(result):
    return {name: node["attempts"] for name, node in result.nodes.items()}
