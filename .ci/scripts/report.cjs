const assert = require("node:assert/strict");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");
const markdown = require("markdown-it")({ html: true, linkify: true });

const project = require("./scratch.cjs")();
const screenshots = process.argv[2];
const HOSTILE = `</pre></script><img src=x onerror="window.ran=1"> ]]> &lt; \uffff\n\`\`\`\n[a](https://example.com) <b id=out>`;

const shell = (script) => ({ command: "sh", args: ["-c", script] });
const task = (id, dependsOn = [], fields = {}) => {
  const checks = [{ id: "test", ...shell("true") }];
  return { id, objective: `Build the ${id} part of the release.`, dependsOn, scope: [`work/${id}`], idempotent: true, checks, ...fields };
};
const worker = (id, dependsOn, seconds, check = `sleep 0.1; test -s work/${id}/out`, fields = {}) => {
  const execution = { adapter: "command", ...shell(`mkdir -p work/${id}; sleep ${seconds}; echo x >>work/${id}/out`) };
  return task(id, dependsOn, { execution, checks: [{ id: "test", ...shell(check) }], ...fields });
};
const passes = (first, last) => `seq -f "ok %g - migrates a table" ${first} ${last}`;
const create = (id, tasks) => project.nexus(["create", "--plan", "-"], { plan: { id, maxParallel: 4, tasks } });

const LAPTOP = { width: 1200, height: 800 };
const PHONE = { width: 360, height: 740 };

const written = new Set();
async function open(browser, run, { colorScheme = "light", viewport = LAPTOP } = {}) {
  if (!written.has(run)) project.nexus(["report", run, "--out", `${run}.html`]);
  written.add(run);
  const page = await browser.newPage({ colorScheme, viewport });
  page.on("pageerror", assert.ifError);
  page.on("console", (message) => assert.fail(message.text()));
  await page.goto(pathToFileURL(path.join(project.root, `${run}.html`)).href);
  return page;
}
const shoot = (page, name, options) => screenshots && page.screenshot({ path: path.join(screenshots, `${name}.png`), ...options });
const listed = (page) => page.$$eval(".tasks > details:not([hidden])", (tasks) => tasks.map((task) => task.dataset.task));

async function assertInView(page, selector) {
  const box = await page.locator(selector).first().boundingBox();
  const { width, height } = page.viewportSize();
  assert(box.x >= 0 && box.y >= 0 && box.x + box.width <= width && box.y + box.height <= height, `${selector} is out of view`);
}

// The page does not scroll sideways, and no name is cut short or squeezed.
async function assertFits(page) {
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), page.viewportSize().width);
  const squeezed = await page.evaluate(() => {
    const names = [...document.querySelectorAll(".tasks > details:not([hidden]) > summary > code"), document.querySelector(".lane code")];
    const isSqueezed = (name) => name && (name.scrollWidth > name.clientWidth + 1 || name.offsetHeight > 45);
    const overflows = (node) => node.lastChild.getBBox().width + 24 > node.querySelector("rect").width.baseVal.value;
    return [...names.filter(isSqueezed), ...[...document.querySelectorAll(".node")].filter(overflows)].map((it) => it.textContent);
  });
  assert.deepEqual(squeezed, []);
}

// Walks along every edge. It may touch only the two tasks that it joins, and no task may cover another.
async function assertHonestGraph(page) {
  const faults = await page.evaluate(() => {
    const nodes = [...document.querySelectorAll(".node")].map((node) => {
      const { e: x, f: y } = node.transform.baseVal[0].matrix;
      const { width, height } = node.querySelector("rect").getBBox();
      return { id: node.dataset.task, x, y, right: x + width, bottom: y + height };
    });
    const touched = ({ x, y }) => nodes.filter((node) => x >= node.x - 1 && x <= node.right + 1 && y >= node.y - 1 && y <= node.bottom + 1);
    const faults = nodes.filter((node) => touched(node).length > 1).map((node) => `${node.id} is covered`);
    for (const edge of document.querySelectorAll(".edge")) {
      const length = edge.getTotalLength();
      const steps = Math.min(Math.ceil(length / 12), 40);
      const met = new Set();
      for (let step = 0; step <= steps; step++) {
        for (const node of touched(edge.getPointAtLength((length * step) / steps))) met.add(node.id);
      }
      if (`${[...met]}` !== `${edge.dataset.from},${edge.dataset.to}`) faults.push(`an edge meets ${[...met]}`);
    }
    return nodes.length ? faults : ["there is no graph"];
  });
  assert.deepEqual(faults, []);
}

async function clickThrough(browser) {
  create("release", [
    worker("schema", [], 0.3),
    worker("api", ["schema"], 0.4, "sleep 0.1; test $(wc -l <work/api/out) = 2"),
    worker("storage", ["schema"], 0.7),
    worker("auth", ["schema"], 0.5),
    worker("web", ["api", "auth"], 0.5),
    worker("cli", ["api"], 0.3),
    worker("migration", ["storage"], 0.3, `${passes(1, 90)}; echo 'FAIL rollback: 3 rows left, expected 0'; ${passes(91, 400)}; exit 1`),
    worker("docs", ["cli"], 0.2, undefined, { checkpoint: "review" }),
    task("end-to-end", ["web", "migration"]),
    task("publish", ["end-to-end", "docs", "auth"]),
  ]);
  project.nexus(["run", "release"], { code: 1 });
  project.write("work/web/out", "edited");
  const papers = new Set();
  for (const [name, options] of Object.entries({ laptop: {}, phone: { colorScheme: "dark", viewport: PHONE } })) {
    const page = await open(browser, "release", options);
    papers.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    await shoot(page, `release-${name}`, { fullPage: true });
    assert.match(await page.innerText("header"), /Failed[^]*nexus retry release migration[^]*Needs a person[^]*nexus approve release docs/);
    await assertHonestGraph(page);
    await page.hover('.node[data-task="api"]');
    assert.equal(await page.locator(".edge.lit").count(), 3);
    await page.click(".node.failed");
    await shoot(page, `task-${name}`);
    await assertInView(page, "#task-migration mark");
    assert.match(await page.innerText("#task-migration"), /3 rows left[^]*\+x\n\+x[^]*Attempt 2[^]*Attempt 1/);
    await assertFits(page);
    await page.click("nav .stale");
    assert.deepEqual(await listed(page), ["web"]);
    await page.click("a.lane:visible");
    await page.click('#task-web a[href="#task-api"]');
    assert.match(await page.innerText("#task-api"), /checks passed[^]*checks failed/);
    await page.click("nav .stale");
    await page.fill("nav input", "work/STOR");
    assert.deepEqual(await listed(page), ["storage"]);
    await page.close();
  }
  assert.equal(papers.size, 2);
}

// The first few tasks are worked on: one fails, and one writes far more than a page could hold.
async function largeRunsStayUsable(browser) {
  for (const size of [60, 2000]) {
    const run = `tasks-${size}`;
    const name = (n) => `billing-${size}-component-${n}`;
    // The long edges skip columns that have other tasks in them.
    const needs = (n) => (n < 4 ? [] : [...new Set([n >> 1, (n * 7) % 11 % n, ...(n % 5 ? [] : [n - 1])])].map(name));
    const tasks = Array.from({ length: size }, (_, n) => {
      const objective = `Build part ${n}. ${"It has much to do. ".repeat(10)}${n % 20 === 19 ? "Mind the Leap Year." : ""}`;
      if (n < 4) return worker(name(n), [], 0, n === 1 ? `${passes(1, 500)}; echo FAIL totals; exit 1` : "true", { objective, maxAttempts: 1 });
      return task(name(n), needs(n), { objective });
    });
    tasks[2].execution.args[1] += `; seq -f "row %g of a long table" 30000 >work/${name(2)}/table`;
    create(run, tasks);
    project.nexus(["run", run, "--no-isolate"], { code: 1 });

    for (const [device, viewport] of Object.entries({ laptop: LAPTOP, phone: PHONE })) {
      const page = await open(browser, run, { viewport });
      await shoot(page, `${run}-${device}`);
      for (const selector of [".verdict strong", ".next", ".decisions a"]) await assertInView(page, selector);
      await assertFits(page);
      assert.equal((await listed(page)).length, Math.min(size, 100));

      await page.fill("nav input", "year leap");
      assert.equal(await page.textContent("output"), `${size / 20} of ${size} tasks`);
      assert((await listed(page)).includes(name(size - 1)));
      await page.fill("nav input", "");
      if (size > 100) {
        await page.click(".more");
        assert.equal((await listed(page)).length, 200);
      }

      await page.click(".decisions a");
      await assertInView(page, `#task-${name(1)} mark`);
      await page.evaluate((id) => reveal(`#task-${id}`), name(2));
      await page.click(`#task-${name(2)} .file:not([open]) summary`);
      assert.match(await page.innerText(`#task-${name(2)}`), /\+row 1 of[^]*And 28\d+ more lines[^]*nexus diff/);
      await shoot(page, `${run}-${device}-diff`);
      await assertFits(page);
      await page.click('a[href="#graph"]');
      await shoot(page, `${run}-${device}-graph`);
      await assertInView(page, ".node.failed");
      if (viewport === LAPTOP) await assertHonestGraph(page);
      await page.close();
    }
    assert(project.read(`${run}.html`).length < 200_000 + 2000 * size);
    assert(project.nexus(["report", run]).length < 65_536);
  }
}

async function hostileTextStaysText(browser) {
  project.write("hostile.txt", HOSTILE);
  const execution = { adapter: "command", ...shell("mkdir -p work/a; cp hostile.txt 'work/a/<img src=x>'") };
  create("hostile", [worker("a", [], 0, "cat hostile.txt; exit 1", { objective: HOSTILE, acceptance: [HOSTILE], execution })]);
  project.nexus(["run", "hostile"], { code: 1 });
  const page = await open(browser, "hostile");
  const texts = [".failure pre", ".output pre", "dd"].map((element) => page.locator(element).first().textContent());
  assert.deepEqual(await Promise.all(texts), [HOSTILE, HOSTILE, HOSTILE]);
  assert.equal(await page.textContent("ins"), HOSTILE.replace(/^/gm, "+") + "\n");
  assert.equal(await page.locator("img, #out").count(), 0);

  const parse = (text, type, selector) =>
    page.evaluate(([text, type, selector]) => {
      return [...new DOMParser().parseFromString(text, type).querySelectorAll(selector)].map((it) => it.textContent);
    }, [text, type, selector]);
  project.nexus(["check", "hostile", "--junit", "check.xml"], { code: 1 });
  for (const xml of [project.read("check.xml"), project.nexus(["report", "hostile", "--format", "junit"])]) {
    assert.deepEqual(await parse(xml, "text/xml", "parsererror, failure"), [HOSTILE.replace("\uffff", "\ufffd")]);
  }
  const summary = markdown.render(project.nexus(["report", "hostile"]));
  assert.deepEqual(await parse(summary, "text/html", "img, a, #out"), []);
  assert((await parse(summary, "text/html", "pre"))[0].includes(HOSTILE));
}

(async () => {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  for (const journey of [clickThrough, largeRunsStayUsable, hostileTextStaysText]) {
    await journey(browser);
    console.log(`report: ${journey.name}`);
  }
  await browser.close();
})();
