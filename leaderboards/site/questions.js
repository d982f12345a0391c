// Shows the front page's answer to the chosen job, kind of data and limit. The page holds every
// answer, and its address holds the choice, as in #job=categorical&data=words&leakage=0.1.
(() => {
  const form = document.querySelector("form.questions");
  if (!form) return;
  const notice = document.getElementById("unmet");

  // Each question chooses among the elements that have a data attribute of its name, within the
  // element that the question before it chose.
  const QUESTIONS = ["job", "data", "leakage"];
  // A choice that one job does not offer comes back with the next job that does.
  let wished = new URLSearchParams();

  function show() {
    const shown = new URLSearchParams();
    let chosen = document;
    for (const question of QUESTIONS) {
      const parts = [...chosen.querySelectorAll(`[data-${question}]`)];
      const valuesOf = (part) => part.dataset[question].trim().split(" ");
      const offered = parts.flatMap(valuesOf);
      const value = offered.includes(wished.get(question)) ? wished.get(question) : offered[0];
      for (const part of parts) part.hidden = !valuesOf(part).includes(value);
      for (const input of form.querySelectorAll(`[name="${question}"]`)) {
        input.checked = input.value === value;
        input.disabled = !offered.includes(input.value);
      }
      shown.set(question, value);
      chosen = parts.find((part) => !part.hidden);
    }
    const fold = chosen.closest("details");
    fold.open = true;
    const limit = Number(shown.get("leakage"));
    showBudget(fold, Number.isNaN(limit) ? null : limit);
    return { answer: chosen, shown };
  }

  function followAddress() {
    // Any other fragment, such as #install, leaves the choice as it is.
    if (location.hash.includes("=") || !location.hash) {
      wished = new URLSearchParams(location.hash.slice(1));
    }
    const { shown } = show();
    const unmet = QUESTIONS.filter((name) => wished.has(name) && wished.get(name) !== shown.get(name));
    const asked = unmet.map((name) => `${name}=${wished.get(name)}`).join(" and ");
    notice.textContent = `There is no answer for ${asked}. This one is for the choices marked above.`;
    notice.hidden = unmet.length === 0;
  }

  form.addEventListener("change", (event) => {
    wished.set(event.target.name, event.target.value);
    const { answer, shown } = show();
    notice.hidden = true;
    history.pushState(null, "", `#${shown}`);
    document.getElementById("announcement").textContent = answer.querySelector("h3").textContent;
  });
  addEventListener("hashchange", followAddress);
  followAddress();
})();
