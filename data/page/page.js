// Draws the figures, and swaps the views that a list or a link chooses. Views that are not shown wait in templates.
"use strict";

const stageOf = (picker) => picker.querySelector(":scope > .stage");

// A view may hold a list of its own.
function drawFigures(root) {
  for (const picker of root.querySelectorAll(".picker")) {
    const list = picker.querySelector("select");
    // The first view is written out, to be read without scripts too, and its template is left empty.
    const first = document.getElementById(list.querySelector("[selected]").value);
    if (!first.content.hasChildNodes()) first.content.append(...stageOf(picker).cloneNode(true).childNodes);
    list.onchange = () => showView(list.value);
  }
  for (const figure of root.querySelectorAll("figure")) {
    const spec = JSON.parse(figure.querySelector("script").textContent);
    if (figure.classList.contains("heat")) drawHeatMap(figure, spec);
    else drawPlot(figure, spec, showView);
  }
}

function showView(id) {
  const template = document.getElementById(id);
  if (!template) return;
  const picker = template.parentElement;
  const stage = stageOf(picker);
  for (const canvas of stage.querySelectorAll(".plot canvas")) Chart.getChart(canvas).destroy();
  stage.replaceChildren(template.content.cloneNode(true));
  picker.querySelector("select").value = id;
  drawFigures(stage);
  picker.scrollIntoView();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a.view");
  if (!link) return;
  event.preventDefault();
  showView(link.hash.slice(1));
});
drawFigures(document);
