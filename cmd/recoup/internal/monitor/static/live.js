// Keeps the page as the server renders it.
import { morph } from "./morph.js";

const main = document.querySelector("main");
const link = document.getElementById("link");

// A browser has six connections to a host. This many tabs get a stream, and the others ask again and again.
const STREAMS = 3;
const POLL_MS = 2000;

// readersPlaces returns elements that are in view, the innermost and topmost first, each with where it is.
function readersPlaces() {
  if (scrollY === 0) return [];
  const places = [];
  for (const element of main.querySelectorAll("[id], [data-key]")) {
    const { top, height } = element.getBoundingClientRect();
    if (height === 0 || top + height <= 0 || element.closest("#dock, #earlier")) continue;
    if (top > innerHeight) break;
    places.push({ element, top });
  }
  const typing = places.filter(({ element }) => element === document.activeElement);
  return [...typing, ...places.filter(({ top }) => top >= 0), ...places.reverse()];
}

function update(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const places = readersPlaces();
  const focused = document.activeElement;
  document.title = page.title;
  morph(main, page.querySelector("main"));
  document.dispatchEvent(new Event("updated"));
  // A row may move to another section. A button may not: it could be for something else there.
  if (!focused.isConnected && focused.matches("a[id]")) document.getElementById(focused.id)?.focus({ preventScroll: true });
  const kept = places.find(({ element }) => element.isConnected);
  if (kept) scrollBy(0, kept.element.getBoundingClientRect().top - kept.top);
}

function say(state, text) {
  link.className = state;
  link.textContent = text;
}

// stream resolves when it is stopped, or has broken.
function stream(signal) {
  return new Promise((resolve) => {
    const events = new EventSource(`${main.dataset.live}&live`);
    const end = () => resolve(events.close());
    signal.addEventListener("abort", end);
    events.onerror = end;
    events.onmessage = (event) => {
      update(JSON.parse(event.data));
      say("live", "Live");
    };
    events.addEventListener("stale", () => say("stale", "Recoup does not answer"));
  });
}

async function streamIfFree(signal) {
  if (!navigator.locks) return stream(signal);
  for (let i = 0; i < STREAMS; i++) {
    const had = await navigator.locks.request(`stream-${i}`, { ifAvailable: true }, async (lock) => {
      if (lock && !signal.aborted) await stream(signal);
      return lock !== null;
    });
    if (had) return;
  }
}

async function poll(signal) {
  try {
    const response = await fetch(main.dataset.live, { signal });
    if (response.status === 401) return say("stale", "Signed out; reload");
    if (response.status >= 500) return say("stale", "Recoup does not answer");
    update(await response.text());
    say("live", "Live");
  } catch {
    if (!signal.aborted) say("stale", "Reconnecting");
  }
}

let following;
async function follow() {
  following?.abort();
  const { signal } = (following = new AbortController());
  while (!signal.aborted && main.dataset.live) {
    // A tab that is hidden needs only its title.
    if (!document.hidden) await streamIfFree(signal);
    await poll(signal);
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 3 * POLL_MS : POLL_MS));
  }
}

// Earlier items are loaded above the reader, who stays where they are.
document.addEventListener("click", (event) => {
  const earlier = event.target.closest("#earlier a");
  if (!earlier) return;
  event.preventDefault();
  main.dataset.live = earlier.getAttribute("href");
  follow();
});

if (link) {
  document.addEventListener("visibilitychange", follow);
  follow();
}
