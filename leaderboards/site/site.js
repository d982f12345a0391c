"use strict";
{
// The reader's choices live in the address, as in "#kind=words&sort=leakage", so they can be shared.

// Return the choices that an address holds. A plain anchor, such as "#main", holds none.
function choicesIn(address) {
  const pairs = new URLSearchParams(new URL(address).hash.slice(1));
  return new URLSearchParams([...pairs].filter(([, value]) => value !== ""));
}

// Put the choices in the address, without a new entry in the browser's history.
function writeChoices(choices) {
  const address = new URL(location.href);
  address.hash = choices.toString();
  history.replaceState(null, "", address);
}

// Change some choices in the address. An empty value removes its choice.
function changeChoices(changes) {
  const choices = choicesIn(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") choices.delete(name);
    else choices.set(name, value);
  }
  writeChoices(choices);
}

// After a jump to a plain anchor, bring back the choices that the address held before.
function keepChoicesAfterJump({ oldURL }) {
  const isPlainAnchor = location.hash !== "" && !location.hash.includes("=");
  const earlier = choicesIn(oldURL);
  if (isPlainAnchor && earlier.size > 0) writeChoices(earlier);
}

// Filters. A "ranking" is an element with the tables of some methods, and with their data as JSON.

// Return the elements below `root` that match the selector, as an array.
function findAll(root, selector) {
  return [...root.querySelectorAll(selector)];
}

const parsedData = new Map();

// Return what script_data.py says of a ranking's methods.
function dataOf(ranking) {
  if (!parsedData.has(ranking)) {
    parsedData.set(ranking, JSON.parse(ranking.querySelector(".ranking-data").textContent));
  }
  return parsedData.get(ranking);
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

// Return the value of the form's list with this name, or "" if it has no such list.
function chosen(form, name) {
  return form.elements[name]?.value ?? "";
}

// Return whether a method has every trait that the form asks for.
function passes(method, form) {
  return Object.entries(method.traits).every(
    ([name, values]) => chosen(form, name) === "" || values.includes(chosen(form, name)),
  );
}

// Hide the rows of a ranking's methods that do not pass, and say how many are left.
function filterMethods(ranking, form) {
  const { methods } = dataOf(ranking);
  for (const row of findAll(ranking, "tr[data-method]")) {
    row.hidden = !passes(methods[row.dataset.method], form);
    updateFacts(row);
  }
  for (const body of findAll(ranking, ".sortable > tbody")) {
    body.hidden = !body.querySelector(".row:not([hidden])");
  }
  const total = Object.keys(methods).length;
  const count = Object.values(methods).filter((method) => passes(method, form)).length;
  let text = "";
  if (count === 0 && total > 0) text = "No method here passes these filters.";
  else if (count < total) text = `${count} of ${total} methods are shown. Ranks are among all.`;
  ranking.querySelector(".shown-count").textContent = text;
}

// Show only the parts of the page that are of the chosen dataset and kind of data.
function filterParts(form) {
  for (const part of findAll(document, "[data-kind]")) {
    const isOfOther = (name) => chosen(form, name) !== "" && part.dataset[name] !== chosen(form, name);
    const isUnasked = part.matches(".on-request") && chosen(form, "kind") === "";
    part.hidden = isOfOther("dataset") || isOfOther("kind") || isUnasked;
  }
}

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

// Two methods side by side. Their paired difference is looked up in the ranking's data.

// Return a new element with these texts or nodes in it.
function element(tag, ...children) {
  const created = document.createElement(tag);
  created.append(...children);
  return created;
}

// Return the first method's lead over the second in thousandths, or null if they share no seed.
function leadOf(data, first, second) {
  const [row, column] = [first, second].map((label) => data.compared.indexOf(label));
  const stored = row > column ? data.leads[row][column] : data.leads[column][row];
  if (stored === null) return null;
  const [mean, low, high, outcome] = stored;
  if (row > column) return { mean, low, high, outcome };
  return { mean: -mean, low: -high, high: -low, outcome: -outcome };
}

// Return so many thousandths as a decimal number with its sign.
function signed(thousandths) {
  const digits = (Math.abs(thousandths) / 1000).toFixed(3);
  if (thousandths === 0) return digits;
  return (thousandths > 0 ? "+" : "−") + digits;
}

// Return a paragraph that says who is ahead, and by how much.
function verdict(data, first, second) {
  const [ours, theirs] = [data.methods[first], data.methods[second]];
  const lead = leadOf(data, first, second);
  if (lead === null) {
    return element("p", element("b", "The results cannot tell."), " The two share no seed.");
  }
  let headline = `${ours.name} and ${theirs.name} tie on ${data.merit}.`;
  if (lead.outcome > 0) headline = `${ours.name} is ahead of ${theirs.name} on ${data.merit}.`;
  if (lead.outcome < 0) headline = `${theirs.name} is ahead of ${ours.name} on ${data.merit}.`;
  const paragraph = element(
    "p",
    element("b", headline),
    ` The paired difference, ${ours.name} minus ${theirs.name}, is ${signed(lead.mean)}`,
    ` (95% interval ${signed(lead.low)} to ${signed(lead.high)}).`,
  );
  if (ours.section !== theirs.section) {
    paragraph.append(" They get different labels, so they are ranked apart.");
  }
  return paragraph;
}

// Return a paragraph on each kind of data alone, since a mean over the kinds can hide a tie. Return
// none unless the ranking is that mean.
function verdictsByKind(ranking, labels) {
  if (!ranking.closest(".all-kinds")) return [];
  const sentences = [];
  for (const ofKind of findAll(document, ".on-request .ranking")) {
    const data = dataOf(ofKind);
    const hasBoth = labels.every((label) => data.compared.includes(label));
    const lead = hasBoth && data.merit === dataOf(ranking).merit ? leadOf(data, ...labels) : null;
    if (lead === null) continue;
    const winner = data.methods[lead.outcome > 0 ? labels[0] : labels[1]];
    const outcome = lead.outcome === 0 ? "they tie" : `${winner.name} is ahead`;
    sentences.push(`On ${ofKind.closest("[data-kind]").dataset.kind}, ${outcome}.`);
  }
  return sentences.length > 0 ? [element("p", sentences.join(" "))] : [];
}

// Add a line to a table's body or head: a heading, and then a cell for each list of contents.
function addLine(part, heading, contents, tag = "td") {
  const name = element("th", heading);
  name.scope = tag === "td" ? "row" : "col";
  part.insertRow().append(name, ...contents.map((content) => element(tag, ...content)));
}

// Add a line for each column of a table, with copies of what it shows for these methods.
function addMeasures(body, table, labels) {
  const allRows = findAll(table, "tr[data-method]");
  const rows = labels.map((label) => allRows.find((row) => row.dataset.method === label));
  for (const heading of findAll(table, "th[data-sort]").slice(1)) {
    const copies = rows.map((row) => row.cells[heading.cellIndex].cloneNode(true).childNodes);
    const name = (heading.dataset.opening ?? "") + heading.querySelector("button").textContent;
    addLine(body, name, copies);
  }
}

// Add a line for each trait of these methods, in the words of the form's lists.
function addTraits(body, methods, form) {
  for (const list of findAll(form, "select").filter((list) => list.name in methods[0].traits)) {
    const words = methods.map((method) => {
      const options = [...list.options].filter(({ value }) => method.traits[list.name].includes(value));
      return [options.map((option) => option.text).join(", and ") || "not recorded"];
    });
    addLine(body, list.labels[0].querySelector("span").textContent, words);
  }
}

// Return a table with a column for each of two methods.
function sideBySide(ranking, labels, form) {
  const methods = labels.map((label) => dataOf(ranking).methods[label]);
  const table = element("table");
  addLine(table.createTHead(), "Measure", methods.map((method) => [method.name]), "th");
  const body = table.createTBody();
  for (const source of findAll(ranking, ".sortable:not(.closer-look *)")) {
    addMeasures(body, source, labels);
  }
  addTraits(body, methods, form);
  return table;
}

// Fill a ranking's box with the two chosen methods. Hide it unless the ranking has one of them.
function compareMethods(ranking, form) {
  const box = ranking.querySelector(".comparison");
  if (!box) return;
  const data = dataOf(ranking);
  const labels = [chosen(form, "compare"), chosen(form, "with")];
  const missing = labels.filter((label) => !data.compared.includes(label));
  box.hidden = labels.includes("") || missing.length === labels.length;
  if (box.hidden) return;

  const result = box.querySelector(".result");
  if (labels[0] === labels[1]) {
    result.replaceChildren(element("p", "Choose two different methods."));
  } else if (missing.length > 0) {
    const option = [...form.elements.compare.options].find(({ value }) => value === missing[0]);
    result.replaceChildren(element("p", `${option.text} is not in this ranking.`));
  } else {
    result.replaceChildren(
      verdict(data, ...labels),
      ...verdictsByKind(ranking, labels),
      sideBySide(ranking, labels, form),
    );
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

// Connect the page's controls to the address, and the address to what the page shows.

const form = document.querySelector("form.table-choices");

// Set the form's lists from the choices, and name the choices that this page does not have.
function fillForm(choices) {
  const unknown = [];
  for (const list of findAll(form, "select")) {
    list.value = choices.get(list.name) ?? "";
    if (list.selectedIndex < 0) {
      unknown.push(`“${choices.get(list.name)}”`);
      list.value = "";
    }
  }
  form.querySelector(".unknown-choices").textContent =
    unknown.length > 0 ? `The address asks for ${unknown.join(" and ")}, which this page lacks.` : "";
}

// Show what the address asks for.
function showChoices() {
  const choices = choicesIn(location.href);
  for (const table of findAll(document, ".sortable")) sortTable(table, choices);
  if (!form) return;
  fillForm(choices);
  filterParts(form);
  for (const ranking of findAll(document, ".ranking")) {
    filterMethods(ranking, form);
    compareMethods(ranking, form);
  }
}

// Change some choices, and show the result.
function choose(changes) {
  changeChoices(changes);
  showChoices();
}

// Do what a button stands for. Other scripts' buttons are left alone.
function press(button) {
  if (button.matches(".copy")) {
    copyCommand(button);
  } else if (button.matches("th[data-sort] > *")) {
    choose(nextSorting(button.parentElement));
  } else if (button.matches(".clear-choices")) {
    const names = [...findAll(form, "select").map((list) => list.name), "sort", "order"];
    choose(Object.fromEntries(names.map((name) => [name, ""])));
  } else if (button.matches(".row [aria-expanded]")) {
    button.ariaExpanded = String(button.ariaExpanded !== "true");
    updateFacts(button.closest(".row"));
  }
}

document.documentElement.classList.add("scripted");
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button) press(button);
});
if (document.querySelector(".sortable")) {
  addSortButtons();
  form?.addEventListener("change", ({ target }) => choose({ [target.name]: target.value }));
  addEventListener("hashchange", (event) => {
    keepChoicesAfterJump(event);
    showChoices();
  });
  showChoices();
}
}
