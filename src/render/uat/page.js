"use strict";
const form = document.querySelector("form");
const items = [...form.querySelectorAll("fieldset")].map((box) => ({
  box,
  fault: box.querySelector("select"),
  note: box.querySelector("textarea"),
  ...JSON.parse(box.dataset.item),
}));
const resultOf = ({ box }) => box.querySelector("input:checked")?.value;
let unsaved = false;

function show(item) {
  const result = resultOf(item);
  item.box.className = `card ${result ?? ""}`;
  for (const [field, wanted] of [[item.fault, result === "failed"], [item.note, result && result !== "passed"]]) {
    field.required = wanted;
    field.parentElement.hidden = !wanted;
  }
  item.note.setCustomValidity(item.note.required && !item.note.value.trim() ? "Say what happened." : "");
}

function count() {
  form.querySelector("output").value = `${items.filter(resultOf).length} of ${items.length} answered`;
}

for (const item of items) {
  if (item.earlier) {
    item.box.querySelector(`[value=${item.earlier.result}]`).checked = true;
    item.fault.value = item.earlier.class ?? "";
    item.note.value = item.earlier.note ?? "";
  }
  item.box.addEventListener("input", () => {
    unsaved = true;
    show(item);
    count();
  });
}

// Not sooner: going back to the page makes the browser restore the fields, without an input event.
addEventListener("pageshow", () => {
  items.forEach(show);
  count();
});
addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const answers = items.filter(resultOf).map((item) => ({
    ...item.question,
    result: resultOf(item),
    class: item.fault.required ? item.fault.value : undefined,
    note: item.note.required ? item.note.value : undefined,
  }));
  const results = { runId: form.dataset.run, tester: form.querySelector("#tester").value.trim(), answers };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(results, null, 2)], { type: "application/json" }));
  link.download = `uat-${results.runId}.json`;
  link.click();
  unsaved = false;
});
