// A flame graph with its root at the top, from the boxes of view/html/flame_graph.cpp. Each comes after its caller's.
"use strict";

const FLAME_ROW_PX = 18;
// Of the width that is shown. Anything narrower is under a pixel.
const NARROWEST_BOX = 1 / 1500;

// The same name always gets the same shade, so that neighbours can be told apart.
const flameShade = (name) => 34 + ([...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 997, 0) % 22);

// What the matching boxes cover, counting those inside another only once.
function coveredBy(matches) {
  let covered = 0;
  let end = 0;
  for (const { start, weight } of matches) {
    covered += Math.max(start + weight - Math.max(start, end), 0);
    end = Math.max(end, start + weight);
  }
  return covered;
}

function drawFlame(figure, { unit, total, labels, boxes: rows }) {
  // Its colours and widths follow the page by themselves.
  if (figure.onmouseleave) return;
  const [frames, search, reset, line] = [".frames", "input", "button", "output"].map((name) => figure.querySelector(name));
  const root = { depth: 0, start: 0, weight: total, name: "all", kind: "marker" };
  const boxes = rows.map(([depth, start, weight, label]) => ({ depth: depth + 1, start, weight, name: labels[label][0], kind: labels[label][1] }));
  const boxOf = new WeakMap();
  const amount = (weight) => `${quantity(unit, weight)}, ${digits((100 * weight) / total)}%`;
  const describe = (box) => `${amount(box.weight)}: ${box.name}`;
  let focus = root;
  let summary = "";

  function draw() {
    const sought = search.value.toLowerCase();
    const matches = new Set(sought ? boxes.filter(({ name }) => name.toLowerCase().includes(sought)) : []);
    const end = focus.start + focus.weight;
    const shown = document.createDocumentFragment();
    let deepest = 0;
    for (const box of [root, ...boxes]) {
      const left = Math.max(box.start, focus.start);
      const width = (Math.min(box.start + box.weight, end) - left) / focus.weight;
      if (width < NARROWEST_BOX) continue;
      const element = shown.appendChild(document.createElement("div"));
      element.className = `${box.kind}${matches.has(box) ? " match" : ""}${box.depth < focus.depth ? " caller" : ""}`;
      element.style.cssText = `left:${(100 * (left - focus.start)) / focus.weight}%;width:${100 * width}%;top:${box.depth * FLAME_ROW_PX}px;--shade:${flameShade(box.name)}%`;
      element.textContent = box.name;
      element.title = describe(box);
      boxOf.set(element, box);
      deepest = Math.max(deepest, box.depth);
    }
    frames.replaceChildren(shown);
    frames.style.height = `${(deepest + 1) * FLAME_ROW_PX}px`;
    summary = sought ? `${amount(coveredBy(matches))}: matches "${search.value}"` : describe(focus);
    line.textContent = summary;
  }

  frames.onclick = ({ target }) => {
    focus = boxOf.get(target) ?? focus;
    draw();
  };
  frames.onmouseover = ({ target }) => (line.textContent = boxOf.has(target) ? describe(boxOf.get(target)) : summary);
  figure.onmouseleave = () => (line.textContent = summary);
  search.oninput = draw;
  reset.onclick = () => {
    focus = root;
    search.value = "";
    draw();
  };
  draw();
}
