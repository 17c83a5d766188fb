// Keeps the page as the server renders it. Only the children of main that have
// changed are replaced, so the rest keep their selection, scroll and focus.
const main = document.querySelector("main");
const link = document.getElementById("link");
const rendered = new Map([...main.children].map((part) => [part.id, part.outerHTML]));
const keyOf = (element) => element.id || element.querySelector("summary code")?.textContent;

function replace(old, part) {
  const folds = new Map([old, ...old.querySelectorAll("details")].map((fold) => [keyOf(fold), fold.open]));
  for (const fold of [part, ...part.querySelectorAll("details")]) {
    if (fold.matches("details")) fold.open = folds.get(keyOf(fold)) ?? fold.open;
  }
  for (const field of old.querySelectorAll("input[id], select[id]")) {
    const next = part.querySelector(`#${field.id}`);
    if (next) next.value = field.value;
  }
  old.replaceWith(part);
}

function update(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const parts = [...page.querySelector("main").children];
  const focused = document.activeElement;
  const section = focused.closest("main > *");
  document.title = page.title;
  for (const old of [...main.children]) {
    if (!page.getElementById(old.id)?.matches("main > *")) old.remove();
  }
  parts.forEach((part, i) => {
    const old = main.children[i];
    const source = part.outerHTML;
    if (old?.id !== part.id) {
      main.querySelector(`:scope > #${CSS.escape(part.id)}`)?.remove();
      main.insertBefore(part, main.children[i] ?? null);
    } else if (rendered.get(part.id) !== source) {
      replace(old, part);
    }
    rendered.set(part.id, source);
  });
  // A row may move to another section. A button may not: Confirm there would be for another fix.
  const heir = focused.isConnected ? null : document.getElementById(focused.id);
  if (heir && (heir.matches("a") || heir.closest("main > *").id === section.id)) heir.focus({ preventScroll: true });
}

function say(state, text) {
  link.className = state;
  link.textContent = text;
}

let events;
function connect() {
  events?.close();
  // A browser has six connections to a host, and hidden pages would use them up. The list stays, for the count in its title.
  if (document.hidden && document.body.dataset.path !== "/") return;
  events = new EventSource(`${document.body.dataset.path}?live`);
  events.onmessage = (event) => {
    update(JSON.parse(event.data));
    say("live", "Live");
  };
  events.addEventListener("stale", () => say("stale", "Recoup does not answer"));
  events.onerror = () => say("stale", events.readyState === EventSource.CLOSED ? "Signed out; reload" : "Reconnecting");
}

if (link) {
  document.addEventListener("visibilitychange", connect);
  connect();
}
