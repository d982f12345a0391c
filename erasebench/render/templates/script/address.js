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
