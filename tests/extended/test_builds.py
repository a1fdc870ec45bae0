"""Real build tools work in the sandbox, with no network, from what an earlier build left in their caches."""

import base64
import hashlib
import subprocess
from pathlib import Path

import pytest
from changes import check, files, task_plan
from shortcuts import runners
from workspaces import checkout, tree

pytestmark = pytest.mark.parametrize("who, backend", [("ordinary", "overlay"), ("root", "copy")])

# Builds a wheel only while the cache is being filled.
PYTHON_BACKEND = """
    import os, zipfile

    def build_wheel(folder, config_settings=None, metadata_directory=None):
        assert "WARMING" in os.environ
        with zipfile.ZipFile(f"{folder}/factor-1.0-py3-none-any.whl", "w") as wheel:
            wheel.writestr("factor.py", "FACTOR = 6")
            metadata = "Metadata-Version: 2.1\\nName: factor\\nVersion: 1.0"
            wheel.writestr("factor-1.0.dist-info/METADATA", metadata)
            wheel.writestr("factor-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
            wheel.writestr("factor-1.0.dist-info/RECORD", "")
        return "factor-1.0-py3-none-any.whl"
"""


@pytest.fixture
def project(housed_project):
    return housed_project


def warm(project, script):
    """Runs it as the user would have, outside any sandbox."""
    env = {**project.env, "WARMING": "1"}
    done = subprocess.run(["sh", "-ec", script], cwd=project.root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def assert_mended(project, backend, source, build, cache=None):
    """The build must fail for the agent until it has mended `source`, and then pass as a check too."""
    checkout(project)
    cached = cache and tree(project.home / cache)
    steps = [f"if {build}; then exit 1; fi", f"sed -i 's/[*] 8/* 7/' {source}", build]
    result = project.run(task_plan(project, backend, steps, verify=[check(build)]))
    assert (result.status, files(result)) == (0, {source: "modified"}), result.stderr
    if cache:
        assert cached and tree(project.home / cache) == cached


def test_npm(project, backend):
    runners.node(project)
    project.write("package/package.json", {"name": "factor", "version": "1.0.0"})
    project.write("package/index.js", "module.exports = 6;\n")
    warm(project, "tar czf ../factor.tgz package; rm -r package; npm cache add ../factor.tgz")
    digest = hashlib.sha512(project.root.with_name("factor.tgz").read_bytes()).digest()
    locked = {
        "version": "1.0.0",
        "resolved": "https://registry.invalid/factor-1.0.0.tgz",
        "integrity": "sha512-" + base64.b64encode(digest).decode(),
    }
    manifest = {"name": "app", "dependencies": {"factor": "1.0.0"}, "scripts": {"build": "node app.js"}}
    project.write("package.json", manifest)
    packages = {"": manifest, "node_modules/factor": locked}
    project.write("package-lock.json", {"lockfileVersion": 3, "packages": packages})
    project.write("app.js", "require('assert').equal(require('factor') * 8, 42);\n")
    project.write(".gitignore", "node_modules/\n")
    assert_mended(project, backend, "app.js", "npm ci --offline --no-audit && npm run build", ".npm")


def test_pip(project, backend):
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    project.write("factor-1.0/pyproject.toml", system)
    project.write("factor-1.0/backend.py", PYTHON_BACKEND)
    project.write("app.py", "from factor import FACTOR\nassert FACTOR * 8 == 42\n")
    project.write(".gitignore", ".venv/\n")
    # The system's pip fills the new environment, which spares the seconds that installing pip takes.
    pip = f".venv/bin/python {next(Path('/usr/share/python-wheels').glob('pip-*.whl'))}/pip"
    install = (
        "/usr/bin/python3 -m venv --clear --without-pip .venv && "
        f"{pip} install --no-index --no-build-isolation --find-links ~/packages factor"
    )
    warm(project, f"mkdir ~/packages; tar czf ~/packages/factor-1.0.tar.gz factor-1.0; {install}")
    warm(project, "rm -r factor-1.0 .venv")
    assert_mended(project, backend, "app.py", f"{install} && .venv/bin/python -c 'import app'", ".cache/pip")


def test_cargo(project, backend):
    runners.cargo(project)
    project.needs(runners.rust_programs())
    upstream = project.root.with_name("factor")
    project.write("../factor/Cargo.toml", '[package]\nname = "factor"\nversion = "1.0.0"\n')
    project.write("../factor/src/lib.rs", "pub const FACTOR: i32 = 6;\n")
    checkout(project, cwd=upstream)
    dependency = f'[dependencies]\nfactor = {{ git = "file://{upstream}" }}\n'
    project.write("Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n' + dependency)
    project.write("src/main.rs", "fn main() { assert_eq!(factor::FACTOR * 8, 42); }\n")
    project.write(".gitignore", "target/\n")
    # With no checkout, cargo has to write in its cache.
    warm(project, f"cargo fetch; rm -rf {upstream} ~/.cargo/git/checkouts")
    assert_mended(project, backend, "src/main.rs", "cargo run --offline --locked", ".cargo/git")


def test_cmake(project, backend):
    runners.ctest(project)
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nadd_executable(app app.c)\n"
    project.write("CMakeLists.txt", lists)
    project.write("app.c", "int main(void) { return 6 * 8 != 42; }\n")
    project.write(".gitignore", "build/\n")
    warm(project, "cmake -B build; cmake --build build")
    assert_mended(project, backend, "app.c", "cmake -B build && cmake --build build && build/app")
