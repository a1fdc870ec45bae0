"""Tools for the tests of parallel agents, whose stand-ins each edit a line of one file.

    plan = backlog(project, {"a": agent(edit(1, "A")), "b": agent(edit(9, "B"))})
"""

from changes import plan_of
from support import journal_events
from workspaces import checkout

LINES = [f"line {number}" for number in range(1, 41)]
TEXT = "".join(f"{line}\n" for line in LINES)


def edit(number, text, path="f"):
    """A line of sh that replaces a line."""
    return f"sed -i '{number}s/.*/{text}/' {path}"


def edited(**lines):
    """The file with these lines replaced, as in edited(n1="A")."""
    return "".join(f"{lines.get(f'n{number}', line)}\n" for number, line in enumerate(LINES, 1))


def backlog(project, nodes, backend="auto", **keys):
    """A plan for a committed project that has the file `f`. Its nodes end in the order given."""
    project.write("f", TEXT)
    plan = plan_of(project, backend, nodes, **{"concurrency": 1, **keys})
    project.write(".gitignore", "plan.yaml\n")
    checkout(project)
    return plan


def attempts(result):
    return {name: node["attempts"] for name, node in result.nodes.items()}


def events(project, kind):
    """Those of the project's latest run."""
    journal = max(project.root.glob(".fleetrun/runs/*/journal.db"))
    return [event for event in journal_events(journal) if event["type"] == kind]


def prompt_of(result, name, attempt):
    return result.archive.files[f"prompts/{name}.{attempt}.md"].decode()
