// Comments on the lines of a diff. They stay in this browser until they are sent.
const main = document.querySelector("main");
const form = () => document.getElementById("review");
const storageKey = `comments ${form()?.getAttribute("action")}`;

const stored = () => JSON.parse(localStorage.getItem(storageKey) ?? "[]");
let comments = stored();
let sent = [];
const boxes = new Map();

// Only a person's edit is saved, so that a tab in the background never writes over another's.
function save() {
  localStorage.setItem(storageKey, JSON.stringify(comments));
  tally();
}

function tally() {
  const written = comments.filter(({ text }) => text.trim()).length;
  const count = (form().querySelector(".tally") ?? form().appendChild(own("p", "tally meta")));
  count.textContent = written === 1 ? "1 comment is ready to send." : `${written} comments are ready to send.`;
}

function own(tag, className, text = "") {
  const element = Object.assign(document.createElement(tag), { className, textContent: text });
  element.dataset.own = "";
  return element;
}

const codeOf = (line) => line.lastElementChild.textContent;
const turn = () => document.getElementById("changes").dataset.turn;

function fileOf({ source, path }) {
  return [...main.querySelectorAll(".file")].find(({ dataset }) => dataset.source === source && dataset.path === path);
}

function lineOf(comment) {
  const lines = fileOf(comment)?.querySelectorAll(`.line[data-line="${comment.line}"]`) ?? [];
  return [...lines].find((line) => codeOf(line) === comment.code);
}

function makeBox(comment) {
  const box = own("div", "remarks");
  const field = Object.assign(document.createElement("textarea"), { value: comment.text, rows: 2, ariaLabel: `Comment on line ${comment.line}` });
  const drop = Object.assign(document.createElement("button"), { type: "button", textContent: "Remove" });
  field.oninput = () => {
    comment.text = field.value;
    save();
  };
  drop.onclick = () => {
    comments = comments.filter((other) => other !== comment);
    save();
    place();
  };
  box.append(own("p", "meta"), field, drop);
  boxes.set(comment, box);
  return box;
}

// whereabouts is for a comment whose line is not on the page.
function whereabouts(comment) {
  const isShown = comment.turn === turn() && !document.querySelector("#changes[data-partial]") && !fileOf(comment)?.querySelector(".too-large");
  const place = `${comment.path}, line ${comment.line}: ${comment.code.slice(1).trim()}`;
  return isShown ? `The code has changed since you wrote this. It was ${place}` : place;
}

// place puts each comment below its line, or with the form if that line is not there.
function place() {
  if (!form()) return;
  for (const [comment, box] of boxes) {
    if (!comments.includes(comment)) boxes.delete(comment) && box.remove();
  }
  const focused = document.activeElement;
  for (const comment of comments) {
    const box = boxes.get(comment) ?? makeBox(comment);
    const line = lineOf(comment);
    box.firstChild.textContent = line ? "" : whereabouts(comment);
    if (line && box.previousElementSibling !== line) line.after(box);
    else if (!line && box.parentNode !== form()) form().prepend(box);
  }
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  tally();
}

function commentOn(line) {
  const { source, path } = line.closest(".file").dataset;
  let comment = comments.find((other) => lineOf(other) === line);
  if (!comment) {
    comment = { source, path, line: Number(line.dataset.line), code: codeOf(line), turn: turn(), text: "" };
    comments.push(comment);
  }
  place();
  boxes.get(comment).querySelector("textarea").focus();
}

main.addEventListener("click", ({ target }) => {
  if (target.matches(".number[role=button]")) commentOn(target.parentNode);
  if (target.matches("#fold")) {
    const open = !main.querySelector(".file[open]");
    for (const file of main.querySelectorAll(".file")) file.open = open;
  }
});
main.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches(".number[role=button]")) return;
  event.preventDefault();
  commentOn(event.target.parentNode);
});
main.addEventListener("formdata", ({ target, formData }) => {
  if (target !== form()) return;
  formData.set("comments", JSON.stringify(comments));
  sent = comments.map((comment) => JSON.stringify(comment));
}, true);
main.addEventListener("accepted", ({ target }) => {
  if (target !== form()) return;
  comments = comments.filter((comment) => !sent.includes(JSON.stringify(comment)));
  save();
  place();
});
addEventListener("storage", ({ key }) => {
  if (key !== storageKey) return;
  comments = stored();
  place();
});
document.addEventListener("updated", place);
place();
