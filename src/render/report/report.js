const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const tasks = all(".tasks > details");
const search = document.querySelector("nav input");
const more = document.querySelector(".more");
const count = document.querySelector("output");
const total = count.value;

// A long list grows a page at a time, so that what lies below it stays within reach.
const PAGE = 100;
let listed = PAGE;

const searchable = new Map(
  tasks.map((task) => {
    const texts = all("summary > code, .objective", task).map((element) => element.textContent);
    return [task, texts.join("\n").toLowerCase()];
  }),
);

function filter() {
  const states = all("nav [aria-pressed=true]").map((button) => button.value);
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matching = new Set();
  for (const task of tasks) {
    const inState = !states.length || states.includes(task.className);
    const matches = inState && words.every((word) => searchable.get(task).includes(word));
    if (matches) matching.add(task.dataset.task);
    task.hidden = !matches || matching.size > listed;
  }
  for (const node of all(".node")) node.classList.toggle("dim", !matching.has(node.dataset.task));
  for (const lane of all("a.lane")) lane.hidden = !matching.has(lane.dataset.task);
  count.value = states.length || words.length ? `${matching.size} of ${total}` : total;
  more.hidden = matching.size <= listed;
  more.textContent = `Show more (${matching.size - listed} left)`;
}

function filterAfresh() {
  listed = PAGE;
  filter();
}
search.oninput = filterAfresh;
for (const button of all("nav button")) {
  button.onclick = () => {
    button.ariaPressed = button.ariaPressed !== "true";
    filterAfresh();
  };
}
more.onclick = () => {
  listed += PAGE;
  filter();
};
filter();
more.parentElement.classList.add("paged");

// A command wraps between its words, and not at the hyphens of an option.
function wrap(command) {
  const words = command.textContent.split(" ").map((textContent) => Object.assign(document.createElement("span"), { textContent }));
  command.replaceChildren(...words.flatMap((word) => [" ", word]).slice(1));
}
all("header .command").forEach(wrap);
for (const task of tasks) task.addEventListener("toggle", () => all(".command", task).forEach(wrap), { once: true });

// A link to a task opens it, even if a filter hides it.
function reveal(hash) {
  if (!hash?.startsWith("#task-")) return;
  const task = document.getElementById(hash.slice(1));
  if (task) Object.assign(task, { open: true, hidden: false }).scrollIntoView();
}
addEventListener("click", ({ target }) => reveal(target.closest("a")?.getAttribute("href")));
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

// Pointing at a task picks out its edges and the tasks at their other ends.
const nodes = new Map(all(".node").map((node) => [node.dataset.task, node]));
for (const [id, node] of nodes) {
  node.onpointerenter = node.onfocus = () => {
    for (const edge of all(`.edge[data-from="${id}"], .edge[data-to="${id}"]`)) {
      for (const part of [edge, nodes.get(edge.dataset.from), nodes.get(edge.dataset.to)]) part.classList.add("lit");
    }
  };
  node.onpointerleave = node.onblur = () => all(".lit").forEach((part) => part.classList.remove("lit"));
}

// A graph that is larger than its frame begins at the most pressing task.
const pressing = nodes.get(tasks.find((task) => nodes.has(task.dataset.task))?.dataset.task);
if (pressing) {
  const graph = document.querySelector(".graph");
  const frame = graph.getBoundingClientRect();
  const node = pressing.getBoundingClientRect();
  graph.scrollBy(node.x - frame.x - (frame.width - node.width) / 2, node.y - frame.y - frame.height / 2);
}
