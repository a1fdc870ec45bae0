"""Checks that includes point one way: runner -> attribution -> verify -> spec. Run it from the root."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ("spec", "verify", "attribution", "runner")  # Each may include itself and those before it.
INCLUDE = re.compile(r'\s*#\s*include\s*(?P<opening>["<])(?P<header>[^">]+)')


def violations(source: Path, allowed: tuple[str, ...]) -> Iterator[str]:
    for number, line in enumerate(source.read_text().splitlines(), start=1):
        include = INCLUDE.match(line)
        if not include:
            continue
        parts = Path(include["header"]).parts
        if ".." in parts or (include["opening"] == '"' and parts[0] not in LAYERS):
            yield f'{source}:{number}: error: write includes from the root, like "spec/plan/plan.h"'
        elif parts[0] in LAYERS and parts[0] not in allowed:
            yield f"{source}:{number}: error: {allowed[-1]}/ may not include from {parts[0]}/"


def main() -> int:
    errors = []
    for height, layer in enumerate(LAYERS, start=1):
        sources = sorted(Path(layer).rglob("*.[ch]"))
        if not sources:
            errors.append(f"error: no C files under {layer}/")
        for source in sources:
            errors.extend(violations(source, LAYERS[:height]))
    for error in errors:
        print(error, file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
