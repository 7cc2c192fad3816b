const assert = require("node:assert/strict");
const Ajv = require("ajv");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const project = require("./scratch.cjs")();
const check = (id) => ({ id: "done", command: "sh", args: ["-c", `grep done work/${id}`] });
const task = (id) => ({ id, objective: `Write ${id}.`, scope: [`work/${id}`], idempotent: true, checks: [check(id)] });
const ids = Array.from({ length: 12 }, (_, n) => `t${n}`);
const plan = { id: "r", maxParallel: 4, tasks: ids.map(task) };

function schemaAgreesWithCreate() {
  project.nexus(["remove", "r"]);
  project.nexus(["init"]);
  const valid = new Ajv({ formats: { double: true, uint64: true } }).compile(JSON.parse(project.nexus(["schema"])));
  const having = (fields) => ({ id: "r", tasks: [{ ...task("a"), ...fields }] });
  const good = [
    plan,
    JSON.parse(project.read("nexus-plan.json")),
    { ...having({ acceptance: "One statement." }), config: { depth: 2, name: "x", on: true } },
    having({ execution: { adapter: "command", command: "sh", env: { A: "b" } } }),
  ];
  const bad = [
    { id: "r" },
    { ...plan, id: "../r" },
    { ...plan, maxParallel: 0 },
    { ...plan, tasks: [] },
    having({ checks: [] }),
    having({ scope: "work" }),
    having({ maxAttempts: 11 }),
    having({ checks: [{ id: "no-command" }] }),
    having({ execution: { adapter: "unknown" } }),
    having({ execution: { adapter: "command", command: "sh", shell: true } }),
  ];
  for (const [plans, code] of [[good, 0], [bad, 1]]) {
    for (const plan of plans) project.nexus(["create", "--plan", "-", "--dry-run"], { plan, code });
    assert.deepEqual(plans.filter((plan) => valid(plan) !== (code === 0)).map((plan) => JSON.stringify(plan)), []);
  }
  console.log(`schema: agrees with create on ${good.length} good and ${bad.length} bad plans`);
}

async function clientFinishesARun() {
  const client = new Client({ name: "ci", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.env.NEXUS, args: ["mcp", "-d", project.root] }));
  const { tools } = await client.listTools();
  const inputs = new Map(tools.map((tool) => [tool.name, new Ajv({ strict: false, validateSchema: false, logger: false }).compile(tool.inputSchema)]));
  const used = new Set();
  async function call(name, args) {
    assert(inputs.get(name)(args), `${name} does not take ${JSON.stringify(args)}`);
    used.add(name);
    const { content, isError } = await client.callTool({ name, arguments: args });
    assert(content[0].text.length < 2048, content[0].text);
    const reply = JSON.parse(content[0].text);
    assert.equal(isError, reply.status === "error");
    return reply;
  }
  const follow = ({ next }) => call(next.tool, next.arguments);

  assert.equal((await call("status", { run: "r" })).code, "not-found");
  assert.equal((await call("create", { plan })).counts.ready, ids.length);
  const first = await call("claim", { run: "r", as: "first" });
  assert.equal((await call("check", { run: "r", task: first.taskId })).passed, false);
  await call("release", { run: "r", task: first.taskId, attempt: first.attemptId, reason: "Later." });

  const finished = [];
  async function work(as) {
    for (let reply; (reply = await call("claim", { run: "r", as })).status === "claimed"; ) {
      const id = reply.taskId;
      if (id === "t5") assert.equal((reply = await follow(reply)).status, "failed");
      project.write(`work/${id}`, "done");
      assert.equal((await follow(reply)).status, "accepted");
      finished.push(id);
    }
  }
  await Promise.all(["a", "b", "c", "d"].map(work));
  assert.deepEqual(finished.sort(), ids.sort());
  assert.equal((await call("logs", { run: "r", task: "t5" })).sections[0].stdout, "done\n");
  assert.equal(used.size, tools.length);
  await client.close();
  project.nexus(["gate", "r"]);
  console.log(`mcp: ${tools.length} tools, ${ids.length} tasks accepted over 4 overlapping loops`);
}

clientFinishesARun().then(schemaAgreesWithCreate);
