// A scratch project that is removed at exit.
const { spawnSync } = require("node:child_process");
const assert = require("node:assert/strict");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

module.exports = function scratch() {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), "nexus-"));
  process.on("exit", () => fs.rmSync(root, { recursive: true }));
  return {
    root,
    read: (file) => fs.readFileSync(path.join(root, file), "utf8"),
    write(file, text) {
      fs.mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
      fs.writeFileSync(path.join(root, file), text);
    },
    nexus(args, { code = 0, plan } = {}) {
      const ran = spawnSync(process.env.NEXUS, args, { cwd: root, encoding: "utf8", input: JSON.stringify(plan) });
      assert.equal(ran.status, code, `nexus ${args.join(" ")}\n${ran.stdout}${ran.stderr}`);
      return ran.stdout;
    },
  };
};
