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
