"""Python runs this as it starts in a copy of a project, after it has read its .pth files.

An editable install in an environment outside the project names the original. This makes it name the copy.
"""

import os
import sys


def relocate(folder: str) -> None:
    with open(os.path.join(folder, "paths"), "rb") as file:
        prefix, root = os.fsdecode(file.read()).split("\0")

    def moved(path: str) -> str:
        real = os.path.realpath(path)
        return prefix + real if os.path.isabs(path) and (real + "/").startswith(root + "/") else path

    sys.path[:] = [moved(path) for path in sys.path]
    # The import hooks that setuptools writes.
    for name, finder in list(sys.modules.items()):
        if name.startswith("__editable__"):
            packages = getattr(finder, "MAPPING", {})
            packages.update({package: moved(path) for package, path in packages.items()})
            for paths in getattr(finder, "NAMESPACES", {}).values():
                paths[:] = [moved(path) for path in paths]


def give_way(folder: str) -> None:
    """Runs the module of this name that this one hides, if there is one."""
    sys.path[:] = [path for path in sys.path if path != folder]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


relocate(os.path.dirname(__file__))
# Python takes the ImportError to mean that there is none.
give_way(os.path.dirname(__file__))
