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
  return { id, objective: `Build ${id}.`, dependsOn, scope: [`work/${id}`], idempotent: true, checks, ...fields };
};
const worker = (id, dependsOn, seconds, check = "sleep 0.1; echo 12 passed", fields = {}) => {
  const execution = { adapter: "command", ...shell(`mkdir -p work/${id}; sleep ${seconds}; echo x >>work/${id}/out`) };
  return task(id, dependsOn, { execution, checks: [{ id: "test", ...shell(check) }], ...fields });
};
const create = (id, tasks) => project.nexus(["create", "--plan", "-"], { plan: { id, maxParallel: 4, tasks } });

async function open(browser, run, colorScheme = "light") {
  project.nexus(["report", run, "--out", `${run}.html`]);
  const page = await browser.newPage({ colorScheme, viewport: { width: 1200, height: 800 } });
  page.on("pageerror", assert.ifError);
  page.on("console", (message) => assert.fail(message.text()));
  await page.goto(pathToFileURL(path.join(project.root, `${run}.html`)).href);
  return page;
}
const shoot = (page, name, options) => screenshots && page.screenshot({ path: path.join(screenshots, `${name}.png`), ...options });

async function clickThrough(browser) {
  create("release", [
    worker("schema", [], 0.3),
    worker("api", ["schema"], 0.4, "sleep 0.1; test $(wc -l <work/api/out) = 2"),
    worker("storage", ["schema"], 0.7),
    worker("auth", ["schema"], 0.5),
    worker("web", ["api", "auth"], 0.5),
    worker("cli", ["api"], 0.3),
    worker("migration", ["storage"], 0.3, "sleep 0.1; echo 'FAIL rollback: 3 rows left, expected 0'; exit 1"),
    worker("docs", ["cli"], 0.2, undefined, { checkpoint: "review" }),
    task("end-to-end", ["web", "migration"]),
    task("publish", ["end-to-end", "docs"]),
  ]);
  project.nexus(["run", "release"], { code: 1 });
  project.write("work/web/out", "edited");
  const papers = new Set();
  for (const scheme of ["light", "dark"]) {
    const page = await open(browser, "release", scheme);
    papers.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    await shoot(page, `release-${scheme}`);
    await page.hover('.node[data-task="api"]');
    assert.equal(await page.locator(".edge.lit").count(), 3);
    await page.click(".node.failed");
    assert.match(await page.innerText("#task-migration"), /Attempt 2[^]*3 rows left/);
    await shoot(page, `receipt-${scheme}`);
    await page.click("nav .stale");
    assert.deepEqual(await page.locator("summary > code:visible").allInnerTexts(), ["web"]);
    await page.click("a.lane:visible");
    await page.click('#task-web a[href="#task-api"]');
    assert.match(await page.innerText("#task-api"), /checks failed[^]*checks passed/);
    await page.click("nav .stale");
    await page.fill("nav input", "STOR");
    assert.deepEqual(await page.locator("summary > code:visible").allInnerTexts(), ["storage"]);
    await page.setViewportSize({ width: 390, height: 800 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  }
  assert.equal(papers.size, 2);
}

async function twoHundredTasksStayReadable(browser) {
  const name = (n) => `component-number-${n}`;
  const shapes = {
    wide: () => [],
    chain: (n) => (n ? [n - 1] : []),
    diamond: (n) => (n === 199 ? Array.from({ length: 198 }, (_, n) => n + 1) : n ? [0] : []),
  };
  for (const [shape, needs] of Object.entries(shapes)) {
    create(shape, Array.from({ length: 200 }, (_, n) => task(name(n), needs(n).map(name))));
    const page = await open(browser, shape);
    const boxes = await page.$$eval(".node", (nodes) => nodes.map((node) => node.getBoundingClientRect().toJSON()));
    assert(boxes.every((box) => box.height >= 24 && box.width < 140 && box.right <= 1200), `${shape} does not fit`);
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    assert(!boxes.some((a) => boxes.some((b) => meet(a, b))), `${shape} has overlaps`);
    await shoot(page, shape);
    await page.click(`.node[data-task="${name(199)}"]`);
    assert(await page.isVisible(`#task-${name(199)} dl`));
  }
}

async function hostileTextStaysText(browser) {
  project.write("hostile.txt", HOSTILE);
  create("hostile", [worker("a", [], 0, "cat hostile.txt; exit 1", { objective: HOSTILE, acceptance: [HOSTILE] })]);
  project.nexus(["run", "hostile"], { code: 1 });
  const page = await open(browser, "hostile");
  const texts = ["pre", "dd"].map((element) => page.locator(element).first().textContent());
  assert.deepEqual(await Promise.all(texts), [HOSTILE, HOSTILE]);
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
  for (const journey of [clickThrough, twoHundredTasksStayReadable, hostileTextStaysText]) {
    await journey(browser);
    console.log(`report: ${journey.name}`);
  }
  await browser.close();
})();
