// Names the markers of figures for a reader who points at them, taps them, or steps through them
// with the arrow keys. Without this script, a browser still shows a marker's title.
"use strict";

// Shade another budget in the figures below `root`, or none for null.
function showBudget(root, budget) {
  for (const band of root.querySelectorAll(".plot .budget")) {
    const zero = Number(band.dataset.zero);
    const right = zero + Math.min(budget, 1) * (Number(band.dataset.one) - zero);
    band.setAttribute("width", budget === null ? 0 : right - band.x.baseVal.value);
  }
  for (const text of root.querySelectorAll(".plot .about-budget")) text.hidden = budget === null;
  for (const number of root.querySelectorAll(".plot .about-budget b")) number.textContent = budget;
}

{
  // A pointer this near to a marker points at it, and markers this near to each other overlap.
  const REACH_IN_PIXELS = 18;
  const OVERLAP_IN_PIXELS = 4;
  const MOST_NAMES = 8;
  const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

  // Return a picture's markers. The most important were drawn last, and come first.
  const markersOf = (picture) => [...picture.querySelectorAll(".markers > path")].reverse();

  // Return how far a marker's centre is from a place in the window.
  const distanceOf = (marker, { x, y }) => {
    const centre = centreOf(marker);
    return Math.hypot(centre.x - x, centre.y - y);
  };

  const centreOf = (marker) => {
    const box = marker.getBoundingClientRect();
    return { x: box.left + box.width / 2, y: box.top + box.height / 2 };
  };

  // Return the marker nearest to the pointer, with those that it covers or that cover it.
  const markersAt = (picture, pointer) => {
    const markers = markersOf(picture);
    const distances = markers.map((marker) => distanceOf(marker, pointer));
    const least = Math.min(...distances);
    if (least > REACH_IN_PIXELS) return [];
    const nearest = centreOf(markers[distances.indexOf(least)]);
    return markers.filter((marker) => distanceOf(marker, nearest) <= OVERLAP_IN_PIXELS);
  };

  const drawRing = (marker) => {
    const box = marker.getBBox();
    const ring = document.createElementNS(marker.namespaceURI, "circle");
    ring.setAttribute("class", "ring");
    ring.setAttribute("cx", box.x + box.width / 2);
    ring.setAttribute("cy", box.y + box.height / 2);
    ring.setAttribute("r", 10);
    marker.ownerSVGElement.append(ring);
  };

  // Ring these markers and name them below the lowest. With no markers, clear the figure.
  const name = (figure, markers) => {
    for (const ring of figure.querySelectorAll(".ring")) ring.remove();
    const tip = figure.querySelector(".tip");
    const lines = markers.slice(0, MOST_NAMES).map((marker) => marker.dataset.description);
    if (markers.length > MOST_NAMES) lines.push(`and ${markers.length - MOST_NAMES} more`);
    tip.textContent = lines.join("\n");
    if (!markers.length) return;

    markers.forEach(drawRing);
    const frame = figure.getBoundingClientRect();
    const left = centreOf(markers[0]).x - frame.left - tip.offsetWidth / 2;
    const lowest = Math.max(...markers.map((marker) => centreOf(marker).y));
    tip.style.left = `${Math.max(0, Math.min(left, frame.width - tip.offsetWidth))}px`;
    tip.style.top = `${lowest - frame.top + 16}px`;
  };

  const listenToPicture = (figure, picture) => {
    // The browser's own tooltip would stand beside ours.
    for (const title of picture.querySelectorAll("title")) {
      title.parentElement.dataset.description = title.textContent;
      title.remove();
    }
    for (const kind of ["pointermove", "pointerdown"]) {
      picture.addEventListener(kind, (event) => name(figure, markersAt(picture, event)));
    }

    // One stop for the Tab key, since a figure may have dozens of markers.
    let current = 0;
    picture.tabIndex = 0;
    picture.ariaLabel += " The arrow keys name each marker.";
    picture.addEventListener("focus", () => {
      if (picture.matches(":focus-visible")) name(figure, [markersOf(picture)[current]]);
    });
    picture.addEventListener("blur", () => name(figure, []));
    picture.addEventListener("keydown", (event) => {
      if (event.key === "Escape") name(figure, []);
      if (!(event.key in STEPS) || event.altKey || event.metaKey) return;
      event.preventDefault();
      const markers = markersOf(picture);
      current = (current + STEPS[event.key] + markers.length) % markers.length;
      name(figure, [markers[current]]);
    });
  };

  // Find an eraser's markers for a reader who points at its name in the key.
  const listenToKey = (figure, entry) => {
    entry.addEventListener("pointerenter", () => {
      const shown = [...figure.querySelectorAll(".picture")].filter((svg) => svg.clientWidth);
      const isOfEraser = (marker) => marker.dataset.eraser === entry.dataset.eraser;
      name(figure, shown.flatMap(markersOf).filter(isOfEraser));
    });
  };

  for (const figure of document.querySelectorAll(".plot")) {
    const tip = document.createElement("div");
    tip.className = "tip";
    tip.role = "status";
    figure.append(tip);
    for (const picture of figure.querySelectorAll(".picture")) listenToPicture(figure, picture);
    for (const entry of figure.querySelectorAll(".key [data-eraser]")) listenToKey(figure, entry);
    // A finger leaves as soon as it is lifted, and what it named should stay.
    figure.addEventListener("pointerout", (event) => {
      if (event.pointerType !== "touch") name(figure, []);
    });
    figure.addEventListener("change", () => name(figure, []));
  }
}
