"use strict";
const all = (root, selector) => [...root.querySelectorAll(selector)];
const factsOf = (row) => (row.nextElementSibling?.matches(".facts") ? [row.nextElementSibling] : []);

function showFacts(row) {
  const isOpen = row.querySelector("button")?.ariaExpanded === "true";
  for (const facts of factsOf(row)) facts.hidden = row.hidden || !isOpen;
}

function filter() {
  const dataset = document.getElementById("dataset").value;
  const family = document.getElementById("family").value;
  for (const row of all(document, ".row[data-family]")) {
    row.hidden = Boolean(family) && row.dataset.family !== family;
    showFacts(row);
  }
  const isEmpty = (part) => part.querySelector(".row") && !part.querySelector(".row:not([hidden])");
  for (const body of all(document, "tbody")) body.hidden = isEmpty(body);
  for (const section of all(document, "section")) {
    section.hidden = isEmpty(section) || (Boolean(dataset) && section.dataset.dataset !== dataset);
  }
}

// Best first, and then the other way. Rows stay in their section, and those without a number go last.
function sort(heading) {
  const table = heading.closest("table");
  const now = heading.ariaSort;
  const isFalling = now ? now === "ascending" : heading.textContent.includes("↑");
  for (const each of all(table, "thead th")) each.ariaSort = null;
  heading.ariaSort = isFalling ? "descending" : "ascending";
  const sign = isFalling ? -1 : 1;
  const text = (row) => row.cells[heading.cellIndex].textContent.trim();
  const number = (row) => (heading.cellIndex ? parseFloat(text(row).replaceAll(",", "")) : NaN);
  for (const body of table.tBodies) {
    const groups = all(body, ".row").map((row) => [row, ...factsOf(row)]);
    groups.sort(([a], [b]) => {
      const [x, y] = [number(a), number(b)];
      if (isNaN(x) !== isNaN(y)) return isNaN(x) - isNaN(y);
      return sign * (isNaN(x) ? text(a).localeCompare(text(b)) : x - y);
    });
    body.append(...groups.flat());
  }
}

document.querySelector("form").addEventListener("change", filter);
document.querySelector("main").addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.closest("thead")) {
    sort(button.parentElement);
  } else if (button) {
    button.ariaExpanded = String(button.ariaExpanded !== "true");
    showFacts(button.closest(".row"));
  }
});
