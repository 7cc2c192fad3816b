"use strict";
// A statement may have two answers. The recorded one is in the ledger, and may be anyone's. The draft is what the
// tester did in this browser. Only drafts are saved, so nobody signs or revives an answer that was merely prefilled.
const run = document.body.dataset.run;
const byId = (id) => document.getElementById(id);
const tester = byId("tester");
const TESTER_KEY = "nexus-uat/tester";
const items = [...document.querySelectorAll("fieldset")].map((box) => {
  const data = JSON.parse(box.dataset.item);
  return { ...data, box, key: `nexus-uat/${run}/${data.key}` };
});
const itemOfKey = new Map(items.map((item) => [item.key, item]));
const dates = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Storage can be switched off or full, and then even naming `localStorage` may throw.
function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function keep(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    byId("unkept").hidden = false;
  }
}

/** Whether an answer is about the work as it is now. */
const isCurrent = (item, answer) => Boolean(answer) && answer.fingerprint === item.question.fingerprint;

/** The answer that the fields show. That of a cleared draft has no result. */
const shown = (item) => [item.draft, item.recorded].find((answer) => isCurrent(item, answer));
const isOwn = (item) => isCurrent(item, item.draft) && Boolean(item.draft.result);
const isUnsaved = (item) => isOwn(item) && !item.draft.saved;
const isAnswered = (item) => isOwn(item) || isCurrent(item, item.recorded);

function loadDraft(item) {
  const draft = recall(item.key);
  // What was recorded since a draft was saved is either that very draft or a later answer.
  const isOvertaken = draft && (draft.saved || !draft.result) && (item.recordedAt ?? "") > draft.recordedAt;
  item.draft = isOvertaken ? null : draft;
}

function inWords({ result, note }) {
  return result === "passed" || !note ? result : `${result}: “${note}”`;
}

/** Says whose answer the fields show, and what became of any other. */
function remark(item) {
  if (!item.question.fingerprint) return "Not ready to try: this task has no current pass of its checks.";
  const { draft, recorded } = item;
  if (draft?.result && !isCurrent(item, draft) && !isCurrent(item, recorded)) {
    return `The work has changed since your answer (${inWords(draft)}).`;
  }
  if (!recorded) return "";
  if (!isCurrent(item, recorded)) return `The work has changed since ${item.tester}’s answer (${inWords(recorded)}).`;
  if (isOwn(item)) return `Yours will replace ${item.tester}’s answer (${inWords(recorded)}).`;
  if (isCurrent(item, draft)) return `${item.tester}’s answer stands unless you give another (${inWords(recorded)}).`;
  return `Answered by ${item.tester}, ${dates.format(new Date(item.recordedAt))}`;
}

function show(item) {
  const answer = shown(item) ?? {};
  const { box } = item;
  box.className = `card ${answer.result ?? ""}`;
  box.querySelector(".remark").textContent = remark(item);
  box.querySelector(".clear").hidden = !answer.result;
  for (const radio of box.querySelectorAll("input")) radio.checked = radio.value === answer.result;

  // Few statements need these fields, and thousands of them would make the page slow to open.
  const needsNote = answer.result === "failed" || answer.result === "blocked";
  if (needsNote && !item.note) {
    box.append(byId("details").content.cloneNode(true));
    item.fault = box.querySelector("select");
    item.note = box.querySelector("textarea");
  }
  if (!item.note) return;
  showField(item.fault, answer.result === "failed", answer.class ?? "", "Choose what is at fault.");
  showField(item.note, needsNote, answer.note ?? "", "Say what happened.");
}

function showField(field, isNeeded, value, complaint) {
  field.parentElement.hidden = !isNeeded;
  field.required = isNeeded;
  // Setting the same text again would interrupt someone who is composing a character.
  if (field.value !== value) field.value = value;
  field.setCustomValidity(isNeeded && !value.trim() ? complaint : "");
}

function showCount() {
  const unsaved = items.filter(isUnsaved).length;
  const answered = `${items.filter(isAnswered).length} of ${items.length} answered`;
  byId("count").textContent = unsaved ? `${answered}, ${unsaved} not saved` : answered;
  byId("next").hidden = !items.some(awaitsAnswer);
}

function say(words, command) {
  byId("message").textContent = words;
  if (command) byId("message").appendChild(document.createElement("code")).textContent = command;
}

/** A note outlives a change of mark, so that a slip of the finger does not lose it. */
function edit(item, change) {
  const before = shown(item);
  const { fingerprint } = item.question;
  const recordedAt = item.recordedAt ?? "";
  item.draft = { result: before?.result, class: before?.class, note: before?.note, ...change, fingerprint, recordedAt };
  item.draft.at = new Date().toISOString();
  keep(item.key, item.draft);
  show(item);
  showCount();
  say("");
}

function awaitsAnswer(item) {
  return Boolean(item.question.fingerprint) && !isAnswered(item);
}

let lastVisited = -1;
function goToNext() {
  const later = items.slice(lastVisited + 1).find(awaitsAnswer);
  const item = later ?? items.find(awaitsAnswer);
  item.box.scrollIntoView({ block: "center" });
  item.box.querySelector("input").focus();
}

function answerOf({ question, draft }) {
  const answer = { ...question, result: draft.result, at: draft.at };
  if (draft.result === "failed") answer.class = draft.class;
  if (draft.result !== "passed") answer.note = draft.note;
  return answer;
}

/** With one name for every file, a browser would number the later ones, and the command would record the first. */
function fileName() {
  const now = new Date();
  const local = new Date(now - now.getTimezoneOffset() * 60_000).toISOString();
  return `uat-${run}-${local.slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}.json`;
}

function save() {
  const own = items.filter(isOwn);
  if (own.length === 0) return say("Nothing to save: you have not answered anything yourself.");
  const fields = [...own.flatMap((item) => [item.fault, item.note]), tester];
  const lacking = fields.find((field) => field && !field.validity.valid);
  if (lacking) {
    say(`Not saved yet. ${lacking === tester ? "Give your name." : lacking.validationMessage}`);
    lacking.scrollIntoView({ block: "center" });
    return lacking.focus();
  }
  const results = { runId: run, tester: tester.value.trim(), answers: own.map(answerOf) };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(results, null, 2)], { type: "application/json" }));
  link.download = fileName();
  link.click();
  for (const item of own) {
    item.draft.saved = true;
    keep(item.key, item.draft);
  }
  showCount();
  const command = `nexus uat record ${run} --input ~/Downloads/${link.download}`;
  say(`Saved ${counted(own.length, "answer")} to your downloads. Now record the file:`, command);
}

function showPrefilled() {
  const prefilled = items.filter((item) => isCurrent(item, item.recorded));
  const names = new Intl.ListFormat("en").format(new Set(prefilled.map((item) => item.tester)));
  byId("prefilled").hidden = prefilled.length === 0;
  byId("prefilled").textContent =
    `Prefilled with ${counted(prefilled.length, "answer")} recorded by ${names}. ` +
    "Each stands unless you give another, and only your own are saved under your name.";
}

items.forEach((item, position) => {
  loadDraft(item);
  show(item);
  item.box.addEventListener("focusin", () => (lastVisited = position));
  item.box.addEventListener("click", ({ target }) => {
    // A click on a mark that is prefilled changes no field, but makes the answer the tester's own.
    if (target.matches("input")) edit(item, { result: target.value });
    if (target.matches(".clear")) {
      edit(item, { result: null });
      item.box.querySelector("input").focus();
    }
  });
  item.box.addEventListener("input", ({ target }) => {
    if (target === item.fault) edit(item, { class: target.value });
    if (target === item.note) edit(item, { note: target.value });
  });
});
tester.value = recall(TESTER_KEY) ?? "";
tester.addEventListener("input", () => keep(TESTER_KEY, tester.value));
byId("next").addEventListener("click", goToNext);
byId("save").addEventListener("click", save);
showPrefilled();
showCount();

// The same page may be open in another tab.
addEventListener("storage", ({ key }) => {
  const item = itemOfKey.get(key);
  if (!item) return;
  loadDraft(item);
  show(item);
  showCount();
});
addEventListener("beforeunload", (event) => {
  if (!byId("unkept").hidden && items.some(isUnsaved)) event.preventDefault();
});
