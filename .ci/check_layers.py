"""Checks that includes point one way between folders. Run it from the root."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include itself and those of earlier rows. One that is not listed is part of its parent.
LAYERS = (
    ("spec/text",),
    ("spec/schema",),
    ("spec",),  # event/ and trace/, which need each other: a state keeps traces, which hold events
    ("spec/plan",),
    ("verify",),
    ("attribution",),
    ("runner/core",),
    ("runner/store", "runner/process", "runner/http"),
    ("runner/tree",),
    ("runner/sandbox", "runner/agents", "runner/bus", "runner/report"),
    ("runner/cache", "runner/traces", "runner/serve"),
    ("runner/job",),
    ("runner/engine",),
    ("runner/session",),
    ("runner/mcp", "runner/listen"),
    ("runner/cli",),
)
HEIGHTS = {Path(folder): height for height, row in enumerate(LAYERS) for folder in row}
ROOTS = sorted({folder.parts[0] for folder in HEIGHTS})
INCLUDE = re.compile(r'\s*#\s*include\s*(?P<opening>["<])(?P<header>[^">]+)')


def layer_of(path: Path) -> Path | None:
    return next((folder for folder in path.parents if folder in HEIGHTS), None)


def violations(source: Path) -> Iterator[str]:
    own = layer_of(source)
    if not own:
        yield f"{source}: error: give its folder a place in LAYERS"
        return
    for number, line in enumerate(source.read_text().splitlines(), start=1):
        include = INCLUDE.match(line)
        if not include:
            continue
        header = Path(include["header"])
        other = layer_of(header)
        if ".." in header.parts or (include["opening"] == '"' and not other):
            yield f'{source}:{number}: error: write includes from the root, like "spec/plan/plan.h"'
        elif other and other != own and HEIGHTS[other] >= HEIGHTS[own]:
            yield f"{source}:{number}: error: {own}/ may not include from {other}/"


def main() -> int:
    errors = [f"error: no C files under {folder}/" for folder in HEIGHTS if not any(folder.rglob("*.[ch]"))]
    for root in ROOTS:
        for source in sorted(Path(root).rglob("*.[ch]")):
            errors.extend(violations(source))
    for error in errors:
        print(error, file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
