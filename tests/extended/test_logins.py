"""Each real CLI uses and renews its own login, and nothing else in a run can read it. All are made up."""

import json

import pytest
from changes import check
from login_server import SCOPE, login_server

OLD, NEW = "made-up-login-of-monday", "made-up-login-of-tuesday"
EMPTY_JWT = "e30.e30.e30"
EXPIRED = {
    "claude": {"claudeAiOauth": {"accessToken": OLD, "refreshToken": OLD, "expiresAt": 1, "scopes": [SCOPE]}},
    "codex": {
        "tokens": {"id_token": EMPTY_JWT, "access_token": OLD, "refresh_token": OLD, "account_id": "tester"},
        "last_refresh": "2020-01-01T00:00:00Z",
    },
    "gemini": {"access_token": OLD, "refresh_token": OLD, "expiry_date": 1},
    "opencode": {"openai": {"type": "oauth", "access": OLD, "refresh": OLD, "expires": 1}},
}
# What makes a CLI go by that login.
SUBSCRIBED = {
    "codex": {"args": ["-c", "model_providers.fleetrun.requires_openai_auth=true"]},
    "gemini": {"base_url": None},
    "opencode": {"model": "openai/gpt-5.5"},
}
KEYS = {
    "claude": (".claude.json", {"primaryApiKey": OLD}),
    "codex": (".codex/auth.json", {"OPENAI_API_KEY": OLD}),
    "gemini": (".gemini/.env", f"GEMINI_API_KEY={OLD}"),
    "opencode": (".local/share/opencode/auth.json", {"fleetrun": {"type": "api", "key": OLD}}),
    "dsh": (".dsh/.credentials.yaml", {"DEEPSEEK_API_KEY": OLD}),
}


@pytest.fixture
def project(housed_project):
    return housed_project


def keep(project, name, content):
    path = project.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    path.chmod(0o600)
    return path


def keyless(cli, **keys):
    return {name: value for name, value in cli.entry(key_env=None, **keys).items() if value}


@pytest.mark.parametrize("who", ["ordinary"])
def test_a_cli_uses_its_stored_key_and_sees_no_other_and_a_check_sees_none(project, model, cli):
    paths = {name: keep(project, *stored) for name, stored in KEYS.items()}
    script = "".join(f"grep -qs made-up {path} && printf '{name} '\n" for name, path in paths.items())
    project.write("look.sh", f"printf 'readable: '\n{script}echo end\n")
    model.play(cli.shell("sh look.sh"), "Done.", key=OLD)
    entry = keyless(cli, **(SUBSCRIBED["codex"] if cli.name == "codex" else {}))
    nothing_is_left = '! grep -Rs made-up-login "$TMPDIR" | grep .'
    checks = [check("sh look.sh | grep -x 'readable: end'"), check(nothing_is_left)]
    result = project.run(cli.plan(entry, verify=checks))
    assert result.status == 0, result.stderr
    assert f"readable: {cli.name} end" in model.heard()
    assert all(OLD in path.read_text() for path in paths.values())


@pytest.mark.parametrize("cli", EXPIRED, indirect=True)
def test_a_cli_renews_a_login_that_has_expired(project, model, cli):
    """dsh has only keys. Gemini CLI and opencode then go on to a service that has no mock, and fail."""
    path = keep(project, cli.login, EXPIRED[cli.name])
    keep(project, ".gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}})
    model.play("Done.", key=NEW)
    with login_server(project, NEW) as asked:
        result = project.run(cli.plan(keyless(cli, **SUBSCRIBED.get(cli.name, {}))))
    assert asked and OLD in asked[0], result.stderr
    assert (NEW in path.read_text(), path.stat().st_mode & 0o777) == (True, 0o600), result.stderr
    assert result.status == 0 or cli.name in ("gemini", "opencode"), result.stderr
