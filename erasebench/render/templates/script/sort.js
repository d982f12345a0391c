// Sorting. One choice sorts every table of the page that has a column of that name.

// Each body's rows in the order in which the page lists them.
const listedRows = new Map();

// Put a button around the text of each heading that sorts. Without a script there is none.
function addSortButtons() {
  for (const text of findAll(document, "th[data-sort] > span")) {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...text.childNodes);
    text.replaceWith(button);
  }
  for (const body of findAll(document, ".sortable > tbody")) {
    listedRows.set(body, findAll(body, ".row"));
  }
}

// Return the choices after a click on a heading: best first, and on a second click the other way.
function nextSorting(heading) {
  const isDescending = heading.ariaSort
    ? heading.ariaSort === "ascending"
    : heading.textContent.includes("↑");
  return { sort: heading.dataset.sort, order: isDescending ? "descending" : "ascending" };
}

// Return a function that compares two rows by one column. Rows without a number there go last.
function rowOrder(heading, order) {
  const sign = order === "descending" ? -1 : 1;
  const textOf = (row) => row.cells[heading.cellIndex].textContent.trim();
  const isNameColumn = heading.cellIndex === 0;
  const numberOf = (row) => (isNameColumn ? NaN : parseFloat(textOf(row).replaceAll(",", "")));
  return (first, second) => {
    const x = numberOf(first);
    const y = numberOf(second);
    if (isNaN(x) !== isNaN(y)) return isNaN(x) ? 1 : -1;
    return sign * (isNaN(x) ? textOf(first).localeCompare(textOf(second)) : x - y);
  };
}

// Sort a table by the chosen column, or as the page lists it if it has no such column. Rows stay
// within their section.
function sortTable(table, choices) {
  const headings = findAll(table, "th[data-sort]");
  const heading = headings.find((candidate) => candidate.dataset.sort === choices.get("sort"));
  const wasSorted = headings.some((candidate) => candidate.ariaSort);
  if (!heading && !wasSorted) return;

  const order = choices.get("order") === "descending" ? "descending" : "ascending";
  for (const other of headings) other.ariaSort = other === heading ? order : null;
  for (const body of table.tBodies) {
    const rows = [...listedRows.get(body)];
    if (heading) rows.sort(rowOrder(heading, order));
    body.append(...rows.flatMap((row) => [row, ...factsOf(row)]));
  }
}
