// j and k move among the rows, and u goes up a page. No key decides anything.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  if (event.key === "u") document.querySelector("a[rel=up]")?.click();
  const step = { j: 1, k: -1 }[event.key];
  if (!step) return;
  const rows = [...document.querySelectorAll("a.row")];
  rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]?.focus();
});
