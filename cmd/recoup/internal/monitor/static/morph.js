// Makes the page like a newer rendering of it by changing only what differs. Every node that
// stays keeps its focus, its selection, what was typed in it, and whether it is folded.

// A script has added such a node, and the server knows nothing of it.
const isOwn = (node) => node.dataset?.own !== undefined;
const keyOf = (node) => node.id || node.dataset?.key || "";
const isAlike = (a, b) => a.nodeName === b.nodeName && keyOf(a) === keyOf(b);

// These are the person's to change, once the element is there.
const PERSONS = new Set(["open", "aria-busy"]);

function morphText(old, next) {
  if (next.data.startsWith(old.data)) old.appendData(next.data.slice(old.data.length));
  else old.data = next.data;
}

function morphAttributes(old, next) {
  for (const { name } of [...old.attributes]) {
    if (!next.hasAttribute(name) && !PERSONS.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value && !PERSONS.has(name)) old.setAttribute(name, value);
  }
}

function morphChildren(parent, next) {
  const wanted = new Set([...next.children].map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.children]) {
    if (isOwn(child) || !keyOf(child)) continue;
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let at = parent.firstChild;
  const skipOwn = () => {
    while (at && isOwn(at)) at = at.nextSibling;
  };
  for (const child of [...next.childNodes]) {
    skipOwn();
    const heir = keyed.get(keyOf(child));
    keyed.delete(keyOf(child));
    // Moving a node would take its focus, so whatever has no key before it goes instead.
    while (heir && at && at !== heir && (isOwn(at) || !keyOf(at))) {
      const passed = at;
      at = at.nextSibling;
      if (!isOwn(passed)) passed.remove();
    }
    if (at && isAlike(at, child)) {
      morph(at, child);
      at = at.nextSibling;
    } else if (heir && isAlike(heir, child)) {
      parent.insertBefore(heir, at);
      morph(heir, child);
    } else {
      parent.insertBefore(child, at);
    }
  }
  for (skipOwn(); at; skipOwn()) {
    const stale = at;
    at = at.nextSibling;
    stale.remove();
  }
}

export function morph(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== next.data) morphText(old, next);
  } else if (!old.isEqualNode(next)) {
    morphAttributes(old, next);
    morphChildren(old, next);
  }
}
