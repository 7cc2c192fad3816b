// Run by .ci/uat, in an empty folder.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { spawnSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const LAPTOP = { width: 1366, height: 768 };
const PHONE = { width: 360, height: 740 };
const troubles = [];

function nexus(status, ...args) {
  const ran = spawnSync(process.env.NEXUS, args, { encoding: "utf8", maxBuffer: 1 << 28 });
  assert.equal(ran.status, status, `nexus ${args.join(" ")}\n${ran.stdout}${ran.stderr}`);
  return ran.stdout;
}

const task = (id, objective, acceptance, more) => ({
  id,
  objective,
  acceptance,
  scope: [`${id}.txt`],
  checks: [{ id: "written", command: "test", args: ["-d", "."] }],
  execution: { adapter: "command", command: "sh", args: ["-c", `echo built > ${id}.txt`] },
  ...more,
});

function runPlan(status, plan) {
  fs.writeFileSync("plan.json", JSON.stringify(plan));
  nexus(status, "run", "--plan", "plan.json");
}

const buildPage = (run) => pathToFileURL(JSON.parse(nexus(0, "uat", "page", run, "--json")).page).href;

/** A tab in one person's browser. */
async function openTab(context, address) {
  const page = await context.newPage();
  page.on("pageerror", (error) => troubles.push(error));
  page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
  page.on("request", (request) => /^(file|blob):/.test(request.url()) || troubles.push(request.url()));
  await page.goto(address);
  const statement = (index) => page.locator("fieldset").nth(index);
  return {
    page,
    statement,
    mark: (index, result) => statement(index).locator(`[value=${result}]`).click(),
    clear: (index) => statement(index).locator("button").click(),
    marks: () => page.$$eval("fieldset", (all) => all.map((it) => it.querySelector("input:checked")?.value ?? "")),
    remark: (index) => statement(index).locator(".remark").textContent(),
    text: (id) => page.locator(`#${id}`).textContent(),
    picture: (name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` }),
    /** Saves, and gives the command that the page then shows. Returns the saved answers. */
    async saveAndRecord() {
      const [download] = await Promise.all([page.waitForEvent("download"), page.click("#save")]);
      await download.saveAs(download.suggestedFilename());
      const command = await page.textContent("#message code");
      nexus(0, ...command.replace("~/Downloads/", "").split(" ").slice(1));
      return JSON.parse(fs.readFileSync(download.suggestedFilename())).answers;
    },
  };
}

async function twoTesters(browser) {
  const markup = `A customer named </script><img src=x onerror="document.title='x'"> & 東京\r\nis shown as typed.`;
  const tasks = [
    task("store", "Keep invoices on disk.", ["A saved invoice is there after a restart.", markup]),
    task("export", "Export a month as CSV.", ["Two invoices give a header and two rows."]),
    task("ship", "Deliver.", [], { dependsOn: ["store", "export"], checkpoint: "delivery" }),
  ];
  fs.mkdirSync("_bmad");
  fs.writeFileSync("_bmad/config.yaml", "uat: {mode: gate}\ncheckpoints: {delivery: auto}\n");
  runPlan(2, { id: "invoices", tasks });

  // Ann's answers outlive a reload, and reach her other tab.
  const annsBrowser = await browser.newContext({ viewport: LAPTOP });
  const address = buildPage("invoices");
  const ann = await openTab(annsBrowser, address);
  const otherTab = await openTab(annsBrowser, address);
  assert.equal(await ann.statement(1).locator("legend").textContent(), markup.replace("\r", ""));
  await ann.mark(0, "passed");
  await ann.mark(1, "blocked");
  await ann.clear(1);
  await ann.mark(2, "failed");
  await ann.statement(2).getByLabel("What happened").fill("The header is missing.");
  await ann.page.click("#save");
  assert.equal(await ann.text("message"), "Not saved yet. Choose what is at fault.");
  await ann.statement(2).getByLabel("What is at fault").selectOption("product");
  await ann.page.click("#save");
  assert.equal(await ann.text("message"), "Not saved yet. Give your name.");
  await ann.page.getByLabel("Your name").fill("Ann");
  await otherTab.page.getByText("2 of 3 answered, 2 not saved").waitFor();
  await otherTab.page.close();
  await ann.page.reload();
  assert.deepEqual(await ann.marks(), ["passed", "", "failed"]);
  assert.equal((await ann.saveAndRecord()).length, 2);
  assert.match(await ann.text("message"), /^Saved 2 answers/);
  assert.equal(await ann.text("count"), "2 of 3 answered");
  await ann.picture("saved-laptop");

  // Bob sees whose answers he starts from, and saves only his own. Clearing Ann's failure does not erase it.
  const bob = await openTab(await browser.newContext({ viewport: PHONE, colorScheme: "dark" }), buildPage("invoices"));
  assert.deepEqual(await bob.marks(), ["passed", "", "failed"]);
  assert.match(await bob.text("prefilled"), /2 answers recorded by Ann/);
  assert.match(await bob.remark(2), /^Answered by Ann, /);
  await bob.picture("prefilled-phone");
  await bob.page.click("#save");
  assert.match(await bob.text("message"), /^Nothing to save/);
  await bob.page.getByLabel("Your name").fill("Bob");
  await bob.mark(0, "blocked");
  await bob.statement(0).getByLabel("What happened").fill("No login.");
  await bob.mark(1, "passed");
  await bob.clear(2);
  assert.match(await bob.remark(2), /^Ann’s answer stands unless you give another \(failed/);
  assert.equal((await bob.saveAndRecord()).length, 2);
  await bob.picture("saved-phone");
  assert.match(nexus(1, "uat", "gate", "invoices"), /No login\. \(Bob\)[^]*The header is missing\. \(Ann\)/);

  // Ann's browser still has her old answers, but Bob's is later, and the export has changed since.
  fs.writeFileSync("export.txt", "repaired\n");
  nexus(2, "run", "invoices");
  nexus(3, "uat", "gate", "invoices");
  await ann.page.goto(buildPage("invoices"));
  assert.deepEqual(await ann.marks(), ["blocked", "passed", ""]);
  assert.match(await ann.remark(2), /^The work has changed since Ann’s answer \(failed: “The header/);
  await ann.picture("again-laptop");
  await ann.page.click("#next");
  await ann.page.keyboard.press("Space");
  await ann.mark(0, "passed");
  await ann.saveAndRecord();
  assert.match(nexus(0, "uat", "gate", "invoices"), /3 of 3 passed \(tested by Ann, Bob\)/);
  nexus(0, "run", "invoices");
}

async function withoutStorage(browser) {
  const context = await browser.newContext({ viewport: PHONE });
  await context.addInitScript(() => Object.defineProperty(window, "localStorage", { get: () => null.denied }));
  const tab = await openTab(context, buildPage("invoices"));
  await tab.page.getByLabel("Your name").fill("Cat");
  await tab.mark(0, "passed");
  assert.match(await tab.page.getByRole("alert").innerText(), /cannot keep your answers/);
  assert.equal((await tab.saveAndRecord()).length, 1);
}

function isInView(element) {
  const { top, bottom, left, right } = element.getBoundingClientRect();
  return top >= 0 && left >= 0 && bottom <= innerHeight + 1 && right <= innerWidth;
}

const overflows = (element) => element.scrollWidth > element.clientWidth;

/** Only the first and last few tasks are run, which is quick. The others are on the page as not ready to try. */
async function manyTasks(browser, count) {
  const run = `many-${count}`;
  const tasks = Array.from({ length: count }, (_, index) => {
    const id = `${run}-reconcile-the-quarterly-statements-${index}`;
    const statements = [`Statement ${index} can be read.`, `It links to https://example.com/${"long".repeat(30)}.`];
    const isRun = index < 3 || index >= count - 3;
    return task(id, `Reconcile the statements of quarter ${index}.`, statements, isRun ? {} : { execution: undefined });
  });
  runPlan(2, { id: run, maxParallel: 2, tasks });
  const context = await browser.newContext({ viewport: LAPTOP });
  const tab = await openTab(context, buildPage(run));
  const last = 2 * count - 1;
  await tab.page.fill("#tester", "Dee");
  await tab.mark(5, "passed");
  await tab.page.click("#next");
  assert.ok(await tab.statement(last - 5).evaluate(isInView), "Next passes over what is not ready");

  async function blockAndSave(index, device) {
    await tab.mark(index, "blocked");
    await tab.page.evaluate(() => scrollTo(0, 0));
    await tab.picture(`${run}-${device}-top`);
    assert.ok(await tab.page.locator("#save").evaluate(isInView), "Save is always at hand");
    await tab.page.click("#save");
    assert.ok(await tab.page.locator("textarea:focus").evaluate(isInView), "a missing note is brought into view");
    await tab.page.keyboard.type("None.");
    const answers = await tab.saveAndRecord();
    await tab.picture(`${run}-${device}-end`);
    for (const part of [tab.page.locator("html"), tab.statement(index)]) assert.ok(!(await part.evaluate(overflows)));
    return answers;
  }
  assert.equal((await blockAndSave(last, "laptop")).length, 2);
  await tab.page.setViewportSize(PHONE);
  await tab.page.reload();
  assert.equal((await blockAndSave(last - 2, "phone")).length, 3);
  await context.close();
  assert.match(nexus(1, "uat", "gate", run), new RegExp(`1 of ${2 * count} passed, 2 failed or blocked`));
}

(async () => {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  try {
    await twoTesters(browser);
    await withoutStorage(browser);
    await manyTasks(browser, 60);
    await manyTasks(browser, 2000);
    assert.deepEqual(troubles, []);
  } finally {
    await browser.close();
  }
})();
