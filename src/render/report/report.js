const all = (selector) => [...document.querySelectorAll(selector)];

// A link to a task opens it, even if a filter hides it.
function reveal(hash) {
  const task = document.getElementById(hash.slice(1));
  if (task) Object.assign(task, { open: true, hidden: false }).scrollIntoView();
}
addEventListener("click", ({ target }) => reveal(target.closest("a")?.getAttribute("href") ?? ""));
reveal(location.hash);

const search = document.querySelector("nav input");
function filter() {
  const states = all("nav [aria-pressed=true]").map((button) => button.value);
  for (const item of all("[data-task]")) {
    const inState = !states.length || states.some((state) => item.classList.contains(state));
    const shown = inState && item.dataset.task.toLowerCase().includes(search.value.trim().toLowerCase());
    if (item.matches(".node")) item.classList.toggle("dim", !shown);
    else item.hidden = !shown;
  }
}
search.oninput = filter;
for (const button of all("nav button")) {
  button.onclick = () => {
    button.ariaPressed = button.ariaPressed !== "true";
    filter();
  };
}

// Pointing at a task picks out its edges and the tasks at their other ends.
const nodes = all(".node");
nodes.forEach((node, index) => {
  node.onpointerenter = node.onfocus = () => {
    for (const edge of all(`.edge[data-from="${index}"], .edge[data-to="${index}"]`)) {
      for (const part of [edge, nodes[edge.dataset.from], nodes[edge.dataset.to]]) part.classList.add("lit");
    }
  };
  node.onpointerleave = node.onblur = () => all(".lit").forEach((part) => part.classList.remove("lit"));
});
