// Sends a live page's forms without leaving it, and shows each result where its button was.
const main = document.querySelector("main");

// A question or a fix that has just appeared, or moved, takes no answer for this long.
const SETTLE_MS = 800;
const RESULT_MS = 20000;

let settling;
let decisions;
function guardDecisions() {
  const now = [...main.querySelectorAll("[data-decides]")].map((form) => form.dataset.decides).join();
  if (now === decisions) return;
  decisions = now;
  document.body.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => document.body.classList.remove("settling"), SETTLE_MS);
}

// The second click of a double click is never meant for what has come under it.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
}, true);

function showResult(place, { message, refused }) {
  if (!message) return;
  const note = document.createElement("p");
  note.className = refused ? "result refusal" : "result";
  note.role = refused ? "alert" : "status";
  note.textContent = message;
  note.dataset.own = "";
  note.dataset.version = main.dataset.version;
  // The button itself may be gone by now.
  (place.find((element) => element.isConnected) ?? main).append(note);
  note.scrollIntoView({ block: "nearest" });
  if (!refused) setTimeout(() => note.remove(), RESULT_MS);
}

function dropOutdatedRefusals() {
  for (const note of main.querySelectorAll(".result.refusal")) {
    if (note.dataset.version !== main.dataset.version) note.remove();
  }
}

// A form keeps its id until it has been accepted, so that to send it again after a lost answer does no harm.
const requestIds = new WeakMap();
function requestIdOf(form, body) {
  const sent = String(body);
  if (requestIds.get(form)?.sent !== sent) {
    requestIds.set(form, { sent, id: crypto.getRandomValues(new Uint32Array(4)).join("-") });
  }
  return requestIds.get(form).id;
}

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  body.set("request", requestIdOf(form, body));
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { Accept: "application/json" } });
    if (response.status === 401) return { refused: true, location: location.href };
    return await response.json();
  } catch {
    return { refused: true, message: "The monitor did not answer, so this may not have been done. Try again." };
  }
}

// On a slow network a person types on while the form is on its way.
function resetButForLaterWords(form, drafts) {
  const rests = drafts.map(({ field, sent }) => (field.value.startsWith(sent) ? field.value.slice(sent.length).trimStart() : field.value));
  form.reset();
  drafts.forEach(({ field }, i) => {
    field.value = rests[i];
    sessionStorage.setItem(draftKey(field), field.value);
  });
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || !main.dataset.live) return;
  event.preventDefault();
  const isTooSoon = "decides" in form.dataset && document.body.classList.contains("settling");
  if (form.ariaBusy === "true" || isTooSoon) return;
  const place = [form.closest("li, .card, section"), form.closest("section"), main.querySelector("#head")].filter(Boolean);
  for (const note of main.querySelectorAll(".result")) note.remove();
  form.ariaBusy = "true";
  const drafts = [...form.querySelectorAll("[data-draft]")].map((field) => ({ field, sent: field.value }));
  const result = await send(form, event.submitter);
  form.ariaBusy = "false";
  if (!result.refused) {
    requestIds.delete(form);
    resetButForLaterWords(form, drafts);
    form.closest("details.confirm")?.removeAttribute("open");
    form.dispatchEvent(new Event("accepted", { bubbles: true }));
  }
  if (result.location === location.href) location.reload();
  else if (result.location) location.assign(result.location);
  else showResult(place, result);
});

// A draft outlives a reload, and a visit to another page.
const draftKey = (field) => `draft ${field.form.getAttribute("action")} ${field.name}`;
for (const field of main.querySelectorAll("[data-draft]")) field.value ||= sessionStorage.getItem(draftKey(field)) ?? "";
document.addEventListener("input", ({ target }) => {
  if ("draft" in target.dataset) sessionStorage.setItem(draftKey(target), target.value);
});

// The form for a new task leaves its page, so its draft goes once a task's page has followed it.
if (location.pathname.startsWith("/tasks/")) sessionStorage.removeItem(sessionStorage.getItem("starting"));
sessionStorage.removeItem("starting");
document.getElementById("start")?.addEventListener("submit", ({ target }) => sessionStorage.setItem("starting", draftKey(target.prompt)));

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

// A choice that only narrows the page takes effect at once.
document.addEventListener("change", ({ target }) => {
  if (target.matches("select") && target.form?.method === "get") target.form.requestSubmit();
});

// The form for a new task shows what the settings have for the repository that is named.
document.getElementById("repo")?.addEventListener("input", ({ target }) => {
  const usual = [...target.list.options].find((option) => option.value === target.value)?.dataset;
  for (const name of ["agent", "gate"]) {
    document.getElementById(name).placeholder = usual ? usual[name] : "As your settings have it";
  }
});

document.addEventListener("updated", () => {
  guardDecisions();
  dropOutdatedRefusals();
});
guardDecisions();
