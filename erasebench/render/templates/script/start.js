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
