// Run by .ci/uat, in an empty folder.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { spawnSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

function nexus(status, ...args) {
  const ran = spawnSync(process.env.NEXUS, args, { encoding: "utf8" });
  assert.equal(ran.status, status, `nexus ${args.join(" ")}\n${ran.stdout}${ran.stderr}`);
  return ran.stdout;
}

const markup = `A customer named </script><img src=x onerror="document.title='x'"> & 東京\r\nis shown as typed.`;
const task = (id, objective, acceptance, more) => ({
  id,
  objective,
  acceptance,
  scope: [`${id}.txt`],
  checks: [{ id: "written", command: "test", args: ["-d", "."] }],
  execution: { adapter: "command", command: "sh", args: ["-c", `echo built > ${id}.txt`] },
  ...more,
});
const tasks = [
  task("store", "Keep invoices on disk.", ["A saved invoice is there after a restart.", markup]),
  task("export", "Export a month as CSV.", ["Two invoices give a header and two rows."]),
  task("ship", "Deliver.", [], { dependsOn: ["store", "export"], checkpoint: "delivery" }),
];
fs.mkdirSync("_bmad");
fs.writeFileSync("_bmad/config.yaml", "uat: {mode: gate}\ncheckpoints: {delivery: auto}\n");
fs.writeFileSync("plan.json", JSON.stringify({ id: "invoices", tasks }));
nexus(2, "run", "--plan", "plan.json");

async function test(browser) {
  const page = await browser.newPage({ viewport: { width: 900, height: 900 } });
  const troubles = [];
  page.on("pageerror", (error) => troubles.push(error));
  page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
  page.on("request", (request) => /^(file|blob):/.test(request.url()) || troubles.push(request.url()));
  const open = () => page.goto(pathToFileURL(JSON.parse(nexus(0, "uat", "page", "invoices", "--json")).page).href);
  const statement = (index) => page.getByRole("group").nth(index);
  const mark = (index, name) => statement(index).getByRole("radio", { name }).check();
  const valid = () => page.locator("form").evaluate((form) => form.checkValidity());
  const picture = (name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
  async function saveAndRecord() {
    await page.getByLabel("Your name").fill("QA");
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button").click()]);
    await download.saveAs(download.suggestedFilename());
    nexus(0, "uat", "record", "invoices", "--input", "uat-invoices.json");
  }

  await open();
  assert.equal(await statement(1).locator("legend").textContent(), markup.replace("\r", ""));
  await page.getByLabel("Your name").fill("QA");
  await mark(0, "Passed");
  await mark(1, "Passed");
  await mark(2, "Failed");
  await statement(2).getByLabel("What happened").fill("The header is missing.");
  assert.equal(await valid(), false, "a failure needs a class");
  await statement(2).getByLabel("What is at fault").selectOption("product");
  await picture("filled");
  await saveAndRecord();
  assert.match(nexus(1, "uat", "gate", "invoices"), /failed \(product\): The header is missing\./);

  fs.writeFileSync("export.txt", "repaired\n");
  nexus(2, "run", "invoices");
  nexus(3, "uat", "gate", "invoices");
  await page.setViewportSize({ width: 380, height: 900 });
  await page.emulateMedia({ colorScheme: "dark" });
  await open();
  assert.equal(await page.getByRole("status").textContent(), "2 of 3 answered", "only changed work is asked again");
  await picture("again");
  await mark(2, "Passed");
  await saveAndRecord();
  nexus(0, "uat", "gate", "invoices");
  nexus(0, "run", "invoices");
  assert.deepEqual(troubles, []);
}

(async () => {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  await test(browser).finally(() => browser.close());
})();
