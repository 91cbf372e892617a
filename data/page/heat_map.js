// Draws what view/html/mesh.cpp describes. It needs no Chart.js.
"use strict";

// From better than the baseline, through the baseline, to the worst. Lightness falls with each step beyond it.
const RAMP = [[-1, [110, 165, 220]], [0, [214, 230, 243]], [0.3, [253, 204, 122]], [0.65, [232, 104, 50]], [1, [150, 20, 40]]];
// The cells keep their colours on a dark page.
const FAILED_INK = "#11151b";
const UNMEASURED_INK = "#fff";

function shadeOf(badness) {
  const at = Math.max(Math.min(badness, 1), -1);
  const next = Math.max(RAMP.findIndex(([stop]) => stop >= at), 1);
  const [[from, one], [to, other]] = [RAMP[next - 1], RAMP[next]];
  return `rgb(${one.map((part, index) => Math.round(part + ((other[index] - part) * (at - from)) / (to - from)))})`;
}

function drawHeatMap(figure, spec) {
  const canvas = figure.querySelector("canvas");
  const ctx = canvas.getContext("2d");
  const count = Math.ceil(spec.ranks / spec.block);
  const named = spec.block === 1 && count <= 32 && spec.hosts.some((host) => host);
  const [left, top, side] = [named ? 128 : 62, 12, named ? 448 : 512];
  const [width, height, cell] = [left + side + 12, top + side + 104, side / count];
  const SHARPNESS = 2;
  Object.assign(canvas, { width: width * SHARPNESS, height: height * SHARPNESS });
  ctx.scale(SHARPNESS, SHARPNESS);
  const write = (text, x, y, textAlign = "center", fillStyle = cssValue("--muted")) => {
    Object.assign(ctx, { font: `12px ${FONT}`, textBaseline: "middle", textAlign, fillStyle });
    ctx.fillText(text, x, y);
  };
  const valueText = (value) => (value >= spec.lost_from ? "lost" : quantity(spec.unit, value));
  const box = (fillStyle, ...place) => Object.assign(ctx, { fillStyle }).fillRect(...place);
  const cross = (x, y, size) => {
    box(FAILED_INK, x, y, size, size);
    if (size >= 10) write("\u00d7", x + size / 2, y + size / 2, "center", "#fff");
  };

  // The scale reaches at least a factor of two, so that the noise of a healthy fleet stays pale.
  const worse = (value) => Math.log2(value / spec.baseline) * (spec.less_is_worse ? -1 : 1);
  const reach = Math.min(spec.cells.reduce((most, [, , value]) => (value === null ? most : Math.max(most, worse(value) || 0)), 1), 4);
  const placeOf = (rank) => Math.floor(rank / spec.block);
  const cells = new Map(spec.cells.map((each) => [placeOf(each[0]) * count + placeOf(each[1]), each]));
  const size = cell - (cell >= 12 ? 1 : 0);
  box(UNMEASURED_INK, left, top, side, side);
  for (const [from, to, value, , failed] of spec.cells) {
    const [x, y] = [left + placeOf(to) * cell, top + placeOf(from) * cell];
    const badness = worse(value) / reach || 0;
    if (failed > 0) cross(x, y, size);
    else box(shadeOf(badness), x, y, size, size);
    if (failed > 0 || cell < 55) continue;
    valueText(value).split(" ").forEach((word, row) =>
      write(word, x + size / 2, y + size / 2 - 7 + 14 * row, "center", badness > 0.55 ? "#fff" : FAILED_INK));
  }
  ctx.strokeStyle = cssValue("--rule");
  ctx.strokeRect(left - 0.5, top - 0.5, side + 1, side + 1);

  const stride = count <= 32 ? spec.block : 2 ** Math.ceil(Math.log2(spec.ranks / 8));
  const middleOf = (rank) => (placeOf(rank) + 0.5) * cell;
  for (let rank = 0; rank < spec.ranks; rank += stride) {
    const host = named ? spec.hosts[rank] ?? "" : "";
    write(`${host.length > 12 ? `\u2026${host.slice(-11)}` : host}  ${rank}`, left - 6, top + middleOf(rank), "right");
    if (cell >= 18 || count > 32 || rank % 2 === 0) write(rank, left + middleOf(rank), top + side + 12);
  }
  for (const rank of spec.suspects) {
    const thick = Math.max(size, 3);
    box(cssValue("--bad"), left + middleOf(rank) - thick / 2, top - 8, thick, 5);
    box(cssValue("--bad"), left + side + 3, top + middleOf(rank) - thick / 2, 5, thick);
  }
  write("To (rank)", left + side / 2, top + side + 30);
  ctx.save();
  ctx.rotate(-Math.PI / 2);
  write("From (rank)", -top - side / 2, 8);
  ctx.restore();

  const [keyTop, keyWidth] = [top + side + 46, 300];
  if (spec.baseline > 0 && valueText(spec.baseline) !== "lost") {
    for (let x = 0; x < keyWidth; ++x) box(shadeOf((1.5 * x) / keyWidth - 0.5), left + x, keyTop, 1.5, 10);
    for (const badness of [-0.5, 0, 0.5, 1]) {
      const x = left + ((badness + 0.5) / 1.5) * keyWidth;
      write(quantity(spec.unit, spec.baseline * 2 ** (badness * reach * (spec.less_is_worse ? -1 : 1))), x, keyTop + 21);
      if (badness === 0 || badness === 1) write(badness ? "or worse" : spec.baseline_name, x, keyTop + 35);
    }
  }
  const keyLeft = left + keyWidth + 52;
  box(UNMEASURED_INK, keyLeft - 1, keyTop - 1, 13, 30);
  cross(keyLeft, keyTop, 11);
  ctx.strokeRect(keyLeft + 0.5, keyTop + 17.5, 10, 10);
  box(cssValue("--bad"), keyLeft, keyTop + 37, 11, 5);
  ["failed", "not measured", "suspect node"].forEach((text, row) => write(text, keyLeft + 17, keyTop + 6 + 17 * row, "left"));

  const nameOf = (rank) => (spec.hosts[rank] ? `${spec.hosts[rank]} (rank ${rank})` : `rank ${rank}`);
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const zoom = width / canvas.clientWidth;
    const [column, row] = [offsetX * zoom - left, offsetY * zoom - top].map((along) => Math.floor(along / cell));
    const [from, to, value, pairs, failed] = (column >= 0 && column < count && cells.get(row * count + column)) || [];
    figure.querySelector("output").textContent = from === undefined ? "" :
      `${nameOf(from)} to ${nameOf(to)}: ${failed > 0 ? "failed" : valueText(value)}` +
      (pairs > 1 ? `; the worst of ${pairs} measurements here, of which ${failed} failed` : "");
  };
}
