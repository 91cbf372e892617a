// Draws the figures, and swaps the views that a list, a link or the address chooses. Views that are not shown wait in
// templates.
"use strict";

const stageOf = (picker) => picker.querySelector(":scope > .stage");
const listOf = (picker) => picker.querySelector(":scope > select");
const templatesOf = (picker) => [...picker.querySelectorAll(":scope > template")];

// A view may hold a list of its own.
function preparePickers(root) {
  for (const picker of root.querySelectorAll(".picker")) {
    const list = listOf(picker);
    // The first view is written out, to be read without scripts too, and its template is left empty.
    const first = templatesOf(picker).find(({ id }) => id === list.value);
    if (!first.content.hasChildNodes()) first.content.append(...stageOf(picker).cloneNode(true).childNodes);
    picker.dataset.shown = list.value;
    list.onchange = () => openView(list.value);
  }
}

function drawFigures(root) {
  for (const figure of root.querySelectorAll("figure")) {
    const spec = JSON.parse(figure.querySelector("script").textContent);
    if (figure.classList.contains("heat")) drawHeatMap(figure, spec);
    else if (figure.classList.contains("flame")) drawFlame(figure, spec);
    else drawPlot(figure, spec, openView);
  }
}

function eraseFigures(root) {
  for (const plot of root.querySelectorAll(".plot")) erasePlot(plot.parentElement);
}

// Returns the view's picker, or nothing if no view has that id.
function showView(id) {
  const holds = ({ content }) => content.getElementById(id);
  const outer = document.getElementById(id) ? null : [...document.querySelectorAll("template")].find(holds);
  if (outer) showView(outer.id);
  const template = document.getElementById(id);
  if (!(template instanceof HTMLTemplateElement)) return null;
  const picker = template.parentElement;
  listOf(picker).value = id;
  if (picker.dataset.shown === id) return picker;
  picker.dataset.shown = id;
  const stage = stageOf(picker);
  eraseFigures(stage);
  stage.replaceChildren(template.content.cloneNode(true));
  preparePickers(stage);
  drawFigures(stage);
  return picker;
}

// Each entry of the history remembers every list's choice, so that Back restores them all.
const rememberViews = () => history.replaceState([...document.querySelectorAll(".picker")].map(({ dataset }) => dataset.shown), "");

function openView(id) {
  location.hash = id;
  showView(id)?.scrollIntoView();
  rememberViews();
}

function followAddress() {
  if (history.state) return history.state.forEach((id) => showView(id));
  showView(location.hash.slice(1))?.scrollIntoView();
  rememberViews();
}

// Paper has no lists to choose from and nothing to unfold, so each result's part is written out. Returns the undoing.
function unfoldForPrint() {
  const extras = [];
  for (const picker of document.querySelectorAll(".parts > .picker")) {
    for (const [index, template] of templatesOf(picker).entries()) {
      if (template.id === picker.dataset.shown) continue;
      const extra = picker.parentElement.appendChild(document.createElement("div"));
      const textContent = listOf(picker).options[index].text;
      extra.append(Object.assign(document.createElement("h3"), { className: "part", textContent }), template.content.cloneNode(true));
      extras.push(extra);
    }
  }
  const folded = document.querySelectorAll("details:not([open])");
  for (const details of folded) details.open = true;
  return () => {
    for (const details of folded) details.open = false;
    for (const extra of extras) {
      eraseFigures(extra);
      extra.remove();
    }
  };
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a.view");
  if (!link) return;
  event.preventDefault();
  openView(link.hash.slice(1));
});
addEventListener("hashchange", followAddress);
addEventListener("beforeprint", () => addEventListener("afterprint", unfoldForPrint(), { once: true }));
// A canvas keeps the colours and the width that it was drawn with.
for (const query of ["print", "(prefers-color-scheme: dark)"]) matchMedia(query).onchange = () => drawFigures(document);
preparePickers(document);
drawFigures(document);
followAddress();
