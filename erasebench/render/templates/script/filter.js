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
