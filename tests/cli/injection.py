"""Makes one of fleetrun's calls of git, of a sync or of a rename fail."""

import shutil
import subprocess

from support import REPOSITORY

# Git's calls are counted as tests/faults/shim.c counts its own, and those of other programs pass.
GIT = """#!/bin/sh
if [ -n "$FAULT_LOG" ] && [ -z "$FLEETRUN_NODE" ]; then
    number=$(flock "$FAULT_LOG" sh -c 'printf . >>"$FAULT_LOG"; wc -c <"$FAULT_LOG"' </dev/null)
    if [ "$number" = "$FAULT_AT" ]; then
        echo "fatal: an injected fault in git $*" >&2
        exit 128
    fi
fi
exec {git} "$@"
"""


def build_injectors(folder):
    """Fills a folder with the library and the stand-in for git."""
    source = REPOSITORY / "tests/faults/shim.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", folder / "shim.so"], check=True)
    (folder / "git").write_text(GIT.format(git=shutil.which("git")))
    (folder / "git").chmod(0o755)
    return folder


def fault(project, injectors, calls, at=None, errno=None):
    """The variables that fail call number `at` of "git", or of a kind that the library knows."""
    settings = {"FAULT_CALLS": calls, "FAULT_LOG": log_of(project), "FAULT_AT": at, "FAULT_ERRNO": errno}
    env = {name: str(value) for name, value in settings.items() if value is not None}
    if calls == "git":
        return {**env, "PATH": f"{injectors}:{project.env['PATH']}"}
    asan = project.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {**env, "LD_PRELOAD": str(injectors / "shim.so"), "ASAN_OPTIONS": asan}


def log_of(project):
    return project.root.parent / "calls"


def calls_made(project):
    return log_of(project).stat().st_size
