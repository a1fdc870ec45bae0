// Drives `fleetrun mcp` with the official SDK's client, which checks each result against the tool's schema.
const assert = require("node:assert/strict");
const { writeFileSync } = require("node:fs");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function connect() {
  const client = new Client({ name: "test", version: "1" });
  const args = ["mcp", "--fleet", "fleet.yaml"];
  await client.connect(new StdioClientTransport({ command: process.argv[2], args, env: process.env }));
  await client.listTools();
  return client;
}

async function call(client, name, args = {}, options = {}) {
  const { structuredContent } = await client.callTool({ name, arguments: args }, undefined, options);
  assert.ok(structuredContent.ok, JSON.stringify(structuredContent));
  return structuredContent.data;
}

async function main() {
  let client = await connect();
  assert.deepEqual((await call(client, "match")).agents, [{ agent: "coder" }]);
  assert.equal((await call(client, "check", { path: "plan.yaml" })).nodes, 2);
  const refused = await client.callTool({ name: "run", arguments: { plan: "nodes: {}" } });
  assert.ok(refused.isError && refused.structuredContent.error.code === "INVALID_PLAN");

  const { run } = await call(client, "start", { path: "plan.yaml" });
  let page = { next: 0, events: [], live: true };
  while (!page.events.some((event) => event.type === "attempt_started" && event.node === "wait")) {
    assert.ok(page.live || page.more, "the run ended before it was cancelled");
    page = await call(client, "events", { run, after: page.next, limit: 2 });
  }
  assert.equal((await call(client, "cancel", { run })).status, "cancelled");
  assert.equal((await call(client, "resume", { run })).status, "running");

  const giveUp = new AbortController();
  const options = { signal: giveUp.signal, onprogress: () => giveUp.abort(new Error("enough")) };
  await assert.rejects(call(client, "run", { path: "plan.yaml", only: ["wait"] }, options), /enough/);
  assert.equal((await call(client, "status", { wait: 10 })).status, "cancelled");
  await client.ping();
  await client.close();

  client = await connect();
  assert.equal((await call(client, "status", { run })).status, "running");
  writeFileSync("go", "");
  const report = await call(client, "result", { run, wait: 10 });
  for (const name of ["catalogue", "runs", "attribute", "metrics"]) await call(client, name);
  await client.close();
  console.log(JSON.stringify(report));
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
