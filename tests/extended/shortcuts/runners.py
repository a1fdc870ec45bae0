"""Gives a project its test runner, with the downloads and warm caches that `install` made."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from harness import INSTALLED


def present(path, name):
    if path and Path(path).exists():
        return Path(path)
    give_up = pytest.fail if os.environ.get("TESTS_REQUIRE_ALL") else pytest.skip
    give_up(f"{name} is missing: run `tests/extended/install runners`")


def on_path(name):
    return present(shutil.which(name), name)


def fetched(path):
    return present(INSTALLED / path, path)


def prefer(project, folder):
    project.env["PATH"] = f"{folder}:{project.env['PATH']}"


def link(project, name, program):
    """Puts one program on the project's PATH, without the others in its folder."""
    folder = Path(project.env["HOME"], "bin")
    if not folder.exists():
        folder.mkdir()
        prefer(project, folder)
    (folder / name).symlink_to(program)


def python(project):
    """The Python that runs this test has pytest. Its plugins would only slow the start."""
    prefer(project, Path(sys.executable).parent)
    present(shutil.which("pytest", path=project.env["PATH"]), "pytest")
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"


def node(project):
    link(project, "node", fetched("node/node_modules/.bin/node"))
    link(project, "npm", on_path("npm"))
    project.env["npm_config_update_notifier"] = "false"


def node_package(name):
    def provide(project):
        node(project)
        prefer(project, fetched(f"{name}/node_modules/.bin"))
        # The folder itself is the project's, for runners keep their caches in it.
        modules = project.root / "node_modules"
        modules.mkdir()
        for package in fetched(f"{name}/node_modules").glob(f"{name}*"):
            (modules / package.name).symlink_to(package)

    return provide


def go(project):
    link(project, "go", on_path("go"))
    project.env.update(GOCACHE=str(fetched("go/cache")), CGO_ENABLED="0", GOPROXY="off")


@cache
def rust_programs():
    """The toolchain's own folder, since rustup's proxies would look for it under the project's HOME."""
    sysroot = subprocess.check_output([on_path("rustc"), "--print", "sysroot"], text=True)
    return present(Path(sysroot.strip(), "bin/cargo"), "cargo").parent


def cargo(project):
    prefer(project, rust_programs())


def ctest(project):
    for name in ("cmake", "ctest"):
        link(project, name, on_path(name))


def maven(project):
    link(project, "mvn", on_path("mvn"))
    prefer(project, on_path("javac").resolve().parent)
    project.env["MAVEN_OPTS"] = (
        f"-Dmaven.repo.local={fetched('maven/repository')} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    )


RUNNERS = {
    "pytest": python,
    "unittest": python,
    "node": node,
    **{name: node_package(name) for name in ("jest", "vitest", "mocha")},
    "go": go,
    "cargo": cargo,
    "ctest": ctest,
    "maven": maven,
}
