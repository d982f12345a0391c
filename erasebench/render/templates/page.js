// Sorts and filters the tables of the single page, and opens a row to show its facts.
"use strict";

// Return the elements below `root` that match the selector, as an array.
function findAll(root, selector) {
  return [...root.querySelectorAll(selector)];
}

// Return the row of facts that follows a method's row, as an array of one or of none.
function factsOf(row) {
  const next = row.nextElementSibling;
  return next?.matches(".facts") ? [next] : [];
}

// Show a row's facts if the row is both visible and open, and otherwise hide them.
function updateFacts(row) {
  const isOpen = row.querySelector("button")?.ariaExpanded === "true";
  for (const facts of factsOf(row)) facts.hidden = row.hidden || !isOpen;
}

// Return whether the element has rows, and the filters hide all of them.
function hasOnlyHiddenRows(element) {
  return Boolean(element.querySelector(".row")) && !element.querySelector(".row:not([hidden])");
}

// Hide the rows of other families than the chosen one, and the tables of other datasets.
function applyFilters() {
  const dataset = document.getElementById("dataset").value;
  const family = document.getElementById("family").value;
  for (const row of findAll(document, ".row[data-family]")) {
    row.hidden = family !== "" && row.dataset.family !== family;
    updateFacts(row);
  }
  for (const body of findAll(document, "tbody")) body.hidden = hasOnlyHiddenRows(body);
  for (const section of findAll(document, "section")) {
    const isOfOtherDataset = dataset !== "" && section.dataset.dataset !== dataset;
    section.hidden = isOfOtherDataset || hasOnlyHiddenRows(section);
  }
}

// Sort a table by the column of this heading: best first, and on a second click the other way.
// Rows stay in their section, and those without a number go last.
function sortBy(heading) {
  const table = heading.closest("table");
  const isDescending = heading.ariaSort
    ? heading.ariaSort === "ascending"
    : heading.textContent.includes("↑");
  for (const other of findAll(table, "thead th")) other.ariaSort = null;
  heading.ariaSort = isDescending ? "descending" : "ascending";

  const sign = isDescending ? -1 : 1;
  const textOf = (row) => row.cells[heading.cellIndex].textContent.trim();
  const isNameColumn = heading.cellIndex === 0;
  const numberOf = (row) => (isNameColumn ? NaN : parseFloat(textOf(row).replaceAll(",", "")));
  for (const body of table.tBodies) {
    const rowsWithFacts = findAll(body, ".row").map((row) => [row, ...factsOf(row)]);
    rowsWithFacts.sort(([first], [second]) => {
      const x = numberOf(first);
      const y = numberOf(second);
      if (isNaN(x) !== isNaN(y)) return isNaN(x) ? 1 : -1;
      return sign * (isNaN(x) ? textOf(first).localeCompare(textOf(second)) : x - y);
    });
    body.append(...rowsWithFacts.flat());
  }
}

// Put a command on the clipboard. Where the browser refuses, select it for the reader to copy.
async function copyCommand(button) {
  const code = button.closest(".command").querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.documentElement.classList.add("scripted");
document.getElementById("dataset")?.form.addEventListener("change", applyFilters);
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches(".copy")) {
    copyCommand(button);
  } else if (button?.closest("thead")) {
    sortBy(button.parentElement);
  } else if (button?.closest(".row")) {
    button.ariaExpanded = String(button.ariaExpanded !== "true");
    updateFacts(button.closest(".row"));
  }
});
