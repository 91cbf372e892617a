// Draws what view/html/mesh/heat_map.cpp describes. It needs no Chart.js.
"use strict";

// A sound path is pale: from better than the baseline, through the baseline, to the limit. One that falls short is
// red at once, and darker the further it lies beyond the limit.
const SOUND_RAMP = [[-1, [168, 201, 233]], [0, [214, 230, 243]], [1, [250, 236, 200]]];
const SHORT_RAMP = [[0, [226, 62, 48]], [1, [140, 12, 34]]];
const DARKEST_BEYOND = 8;
// The cells keep their colours on a dark page.
const FAILED_INK = "#11151b";
const UNMEASURED_INK = "#fff";
const MOST_GROUPS_MARKED = 64;

function shadeOf(ramp, position) {
  const at = Math.max(Math.min(position || 0, 1), ramp[0][0]);
  const next = Math.max(ramp.findIndex(([stop]) => stop >= at), 1);
  const [[from, one], [to, other]] = [ramp[next - 1], ramp[next]];
  return `rgb(${one.map((part, index) => Math.round(part + ((other[index] - part) * (at - from)) / (to - from)))})`;
}

function heatScale(spec) {
  const sign = spec.less_is_worse ? -1 : 1;
  const hasLimit = spec.limit > 0 && spec.limit !== spec.baseline;
  const limit = hasLimit ? spec.limit : spec.baseline * 2 ** sign;
  const soundPosition = (value) => (spec.baseline > 0 ? Math.log(value / spec.baseline) / Math.log(limit / spec.baseline) : value / limit);
  const shortPosition = (value) => (sign * Math.log(value / limit)) / Math.log(DARKEST_BEYOND);
  return {
    limit: hasLimit ? limit : null,
    darkest: limit * DARKEST_BEYOND ** sign,
    ink: (value, isShort) => (isShort ? shadeOf(SHORT_RAMP, shortPosition(value)) : shadeOf(SOUND_RAMP, soundPosition(value))),
    text: (value) => {
      if (value >= spec.lost_from) return "lost";
      return spec.unit === "share" ? `${digits(100 * value)}%` : quantity(spec.unit, value);
    },
  };
}

function heatPen(canvas, width, height) {
  const SHARPNESS = 2;
  const ctx = Object.assign(canvas, { width: width * SHARPNESS, height: height * SHARPNESS }).getContext("2d");
  ctx.scale(SHARPNESS, SHARPNESS);
  const write = (text, x, y, { textAlign = "center", fillStyle = cssValue("--muted"), room, upright } = {}) => {
    ctx.save();
    Object.assign(ctx, { font: `12px ${FONT}`, textBaseline: "middle", textAlign, fillStyle });
    ctx.translate(x, y);
    if (upright) ctx.rotate(-Math.PI / 2);
    ctx.fillText(text, 0, 0, room);
    ctx.restore();
  };
  const box = (fillStyle, ...place) => Object.assign(ctx, { fillStyle }).fillRect(...place);
  const frame = (...place) => Object.assign(ctx, { strokeStyle: cssValue("--rule") }).strokeRect(...place);
  const cross = (x, y, size) => {
    box(FAILED_INK, x, y, size, size);
    if (size >= 10) write("\u00d7", x + size / 2, y + size / 2, { fillStyle: "#fff" });
  };
  return { write, box, frame, cross };
}

function drawHeatKey({ write, box, frame, cross }, spec, scale, left, top) {
  const [half, ticks] = [130, []];
  if (spec.baseline !== null && scale.text(spec.baseline) !== "lost") {
    for (let x = 0; x < half; ++x) box(shadeOf(SOUND_RAMP, (1.25 * x) / half - 0.25), left + x, top, 1.5, 10);
    ticks.push([half / 5, spec.baseline, spec.baseline_name]);
  }
  if (ticks.length > 0 && scale.limit !== null) {
    for (let x = 0; x < half; ++x) box(shadeOf(SHORT_RAMP, x / half), left + half + x, top, 1.5, 10);
    ticks.push([half, scale.limit, "falls short"], [2 * half, scale.darkest, "or worse"]);
  }
  for (const [x, value, meaning] of ticks) {
    write(scale.text(value), left + x, top + 21);
    write(meaning, left + x, top + 35);
  }
  const marks = left + 2 * half + 62;
  box(UNMEASURED_INK, marks - 1, top - 1, 13, 30);
  cross(marks, top, 11);
  frame(marks + 0.5, top + 17.5, 10, 10);
  box(cssValue("--bad"), marks, top + 37, 11, 5);
  ["failed", "not measured", "suspect node"].forEach((text, row) => write(text, marks + 17, top + 6 + 17 * row, { textAlign: "left" }));
}

function drawHeatMap(figure, spec) {
  const canvas = figure.querySelector("canvas");
  const axis = JSON.parse(document.getElementById(spec.axis).firstChild.textContent);
  const [scale, places] = [heatScale(spec), []];
  axis.order.forEach((host, place) => (places[host] = Math.floor(place / spec.block)));
  const count = Math.ceil(axis.order.length / spec.block);
  const named = axis.labels.some((label) => label);
  // Ranks label the columns where they are in order, or where each row has its name and rank beside it.
  const ranksBelow = !named || (axis.has_ranks && (count <= 32 || axis.groups.length === 0));
  const groups = axis.groups.length <= MOST_GROUPS_MARKED ? axis.groups : [];
  // A group's name stands upright if any is too wide for its group.
  const upright = groups.some(({ name, size }) => (448 * size) / axis.order.length < 7 * name.length + 4);
  const [left, top, side, below] = [named ? 128 : 62, upright ? 72 : groups.length > 0 ? 30 : 12, named ? 448 : 512, ranksBelow ? 20 : 76];
  const [width, cell] = [left + side + 12, side / count];
  const pen = heatPen(canvas, width, top + side + below + 84);
  const { write, box } = pen;

  const size = cell - (cell >= 12 ? 1 : 0);
  box(UNMEASURED_INK, left, top, side, side);
  for (const [from, to, value, , failed, isShort] of spec.cells) {
    const [x, y] = [left + places[to] * cell, top + places[from] * cell];
    if (failed > 0) pen.cross(x, y, size);
    else box(scale.ink(value, isShort), x, y, size, size);
    if (failed > 0 || cell < 44) continue;
    const words = scale.text(value).replace(/ x$/, "x").split(" ");
    const style = { fillStyle: isShort ? "#fff" : FAILED_INK, room: size - 4 };
    words.forEach((word, row) => write(word, x + size / 2, y + size / 2 + 14 * row - 7 * (words.length - 1), style));
  }
  pen.frame(left - 0.5, top - 0.5, side + 1, side + 1);

  let start = 0;
  const rule = groups.length > 4 ? 0.5 : 1.5;
  for (const group of groups) {
    const [along, length] = [start, group.size].map((hosts) => (hosts * cell) / spec.block);
    if (start > 0) {
      box(cssValue("--plain"), left + along - (rule + 1) / 2, top - 24, rule, side + 24);
      box(cssValue("--plain"), left, top + along - (rule + 1) / 2, side, rule);
    }
    const style = { fillStyle: cssValue("--ink"), upright, ...(upright ? { textAlign: "left", room: top - 14 } : {}) };
    if (length >= 12 || groups.length <= 4) write(group.name, left + along + length / 2, top - (upright ? 12 : 18), style);
    start += group.size;
  }

  const stride = count <= 32 ? spec.block : 2 ** Math.ceil(Math.log2(axis.order.length / 8));
  const middleOf = (host) => (places[host] + 0.5) * cell;
  for (let place = 0; place < axis.order.length; place += stride) {
    const host = axis.order[place];
    const whole = axis.labels[host];
    const label = whole.length > 24 ? `${whole.slice(0, 11)}\u2026${whole.slice(-12)}` : whole;
    write(axis.has_ranks ? `${label}  ${host}` : label, left - 6, top + middleOf(host), { textAlign: "right", room: left - 24 });
    if (!ranksBelow) write(label, left + middleOf(host), top + side + 5, { textAlign: "right", room: below - 6, upright: true });
    else if (cell >= 18 || count > 32 || place % 2 === 0) write(host, left + middleOf(host), top + side + 12);
  }
  for (const host of spec.suspects) {
    const thick = Math.max(size, 3);
    box(cssValue("--bad"), left + middleOf(host) - thick / 2, top - 8, thick, 5);
    box(cssValue("--bad"), left + side + 3, top + middleOf(host) - thick / 2, 5, thick);
  }
  write(ranksBelow ? "To (rank)" : "To", left + side / 2, top + side + below + 10);
  write(axis.has_ranks ? "From (rank)" : "From", 8, top + side / 2, { upright: true });
  drawHeatKey(pen, spec, scale, left, top + side + below + 26);

  const cells = new Map(spec.cells.map((each) => [places[each[0]] * count + places[each[1]], each]));
  const nameOf = (host) => (!axis.has_ranks ? axis.hosts[host] : axis.hosts[host] ? `${axis.hosts[host]} (rank ${host})` : `rank ${host}`);
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const zoom = width / canvas.clientWidth;
    const [column, row] = [offsetX * zoom - left, offsetY * zoom - top].map((along) => Math.floor(along / cell));
    const [from, to, value, pairs, failed, isShort] = (column >= 0 && column < count && cells.get(row * count + column)) || [];
    figure.querySelector("output").textContent = from === undefined ? "" :
      `${nameOf(from)} to ${nameOf(to)}: ${failed > 0 ? "failed" : scale.text(value)}${isShort && !failed ? ", which falls short" : ""}` +
      (pairs > 1 ? `; the worst of ${pairs} measurements here, of which ${failed} failed` : "");
  };
}
