"""A real PostgreSQL as a service, for three nodes at once on its usual port."""

from pathlib import Path

from changes import agent, check, plan_of
from workspaces import project_of

PSQL = "psql -h localhost -U postgres -v ON_ERROR_STOP=1 -qAt"


def test_each_node_has_its_own_database():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    start = 'initdb -N -U postgres "$TMPDIR/db" && exec postgres -F -D "$TMPDIR/db" -k "$TMPDIR"'
    services = {"db": {"shell": True, "run": start, "ready": {"matches": "ready to accept connections"}}}

    def node(name, column):
        steps = [f"{PSQL} -c 'create table t (stray int)'", f"echo 'create table t ({column})' > {name}.sql"]
        verify = [check(f"{PSQL} -f {name}.sql -c 'select id from t'")]
        return agent(steps, services=services, writes=[f"{name}.sql"], verify=verify)

    with project_of("ordinary") as project:
        nodes = {"a": node("a", "id int"), "b": node("b", "id text"), "wrong": node("wrong", "name text")}
        result = project.run(plan_of(project, "auto", nodes), env={"PATH": f"{programs}:/usr/bin:/bin"})
        assert result.statuses == {"a": "passed", "b": "passed", "wrong": "failed"}, result.nodes
        assert 'column "id" does not exist' in str(result.nodes["wrong"]).replace("\\", "")
        assert project.processes() == []
