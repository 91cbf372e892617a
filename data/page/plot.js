// Draws what view/html/plot.cpp describes, with Chart.js.
"use strict";

const cssValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const colour = (index) => cssValue(`--c${index}`);
const FONT = getComputedStyle(document.body).fontFamily;
const DASHES = { dashed: [6, 4], dotted: [2, 3] };

function extent(spec, along) {
  const axis = spec[along];
  let [low, high] = [Infinity, -Infinity];
  let highest = -Infinity;
  const take = (value, isOutlier) => {
    if (value === null || (axis.log && value <= 0)) return;
    [low, highest] = [Math.min(low, value), Math.max(highest, value)];
    if (!isOutlier) high = Math.max(high, value);
  };
  for (const line of spec.lines) {
    line[along].forEach((value, at) => take(value, along === "y" && line.outlier?.[at]));
    if (along === "y") line.peak?.forEach((value) => take(value));
  }
  // Outliers set the scale only if there is nothing else. Else they get a little room above the rest.
  high = high === -Infinity ? highest : Math.min(highest, 2 * high);
  for (const rule of spec.rules) take(rule[along]);
  return low <= high ? [low, high] : [1, 1];
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.min(Math.floor(high / step + 1e-9) - first + 1, 50);
  return Array.from({ length: count }, (_, index) => (first + index) * step);
}

const roundStep = (rough) => [1, 2, 5, 10].map((by) => by * 10 ** Math.floor(Math.log10(rough))).find((s) => s >= rough);

// Each of these gives an axis's ends, its ticks, their text, and the unit for its title.

function logRuler(unit, low, high) {
  const [min, max] = [low / 1.4, high * 1.6];
  const base = unit === "B" || unit === "B/s" ? 2 : 10;
  const [one] = rungFor(unit, 0);
  const powers = [min, max].map((end) => Math.log(end / one) / Math.log(base));
  const stride = Math.ceil((powers[1] - powers[0]) / 8);
  const within = base === 10 && powers[1] - powers[0] < 2.5 ? [1, 2, 5] : [1];
  const ticks = multiples(stride, powers[0] - 1, powers[1])
    .flatMap((power) => within.map((by) => one * by * base ** power))
    .filter((tick) => tick >= min && tick <= max);
  const names = new Set([ticks[0] ?? low, ticks.at(-1) ?? high].map((end) => rungFor(unit, end)[1]));
  return { min, max, ticks, text: (tick) => quantity(unit, tick), unit: `${[...names].join(" to ")}, log scale` };
}

function linearRuler(unit, low, high, end, count) {
  const top = end ?? (Math.max(high, 0) * 1.06 || 1);
  const [factor, name] = rungFor(unit, unit === "s" ? Math.max(top / 3, Math.min(top * 1.2, 1)) : top);
  const rough = roundStep((top - Math.min(low, 0)) / factor / count) * factor;
  const step = unit === "rank" ? Math.max(rough, 1) : rough;
  const [min, max] = [Math.floor(Math.min(low, 0) / step) * step, top];
  return { min, max, ticks: multiples(step, min, max), text: (tick) => digits(tick / factor, 6), unit: name };
}

function percentileRuler(high) {
  const max = Math.max(high, 2);
  return { min: 0, max, ticks: multiples(1, 0, max), text: percentile, unit: "%, log scale" };
}

function clockRuler(low, high) {
  const max = Math.max(high, low + 1);
  const rough = (max - low) / 6;
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200].find((s) => s >= rough) ??
    Math.ceil(rough / 86400) * 86400;
  const [from, to, form] = step < 60 ? [11, 19, "h:min:s"] : step < 43200 ? [11, 16, "h:min"] : [5, 16, "month-day h:min"];
  const text = (tick) => quantity("unix", tick).slice(from, to);
  return { min: low, max, ticks: multiples(step, low, max), text, unit: `${form}, UTC` };
}

function scaleOf(spec, along) {
  const axis = spec[along];
  const [low, high] = extent(spec, along);
  const ruler = axis.unit === "nines" ? percentileRuler(high)
    : axis.unit === "unix" ? clockRuler(low, high)
    : axis.log ? logRuler(axis.unit, low, high)
    : linearRuler(axis.unit, low, high, axis.end, along === "x" ? 10 : { strip: 3.5, medium: 7, tall: 10 }[spec.size]);
  return {
    type: axis.log ? "logarithmic" : "linear",
    min: ruler.min,
    max: ruler.max,
    title: { display: true, text: axis.title ? `${axis.title} (${ruler.unit})` : ruler.unit, padding: 0, font: { size: 11 } },
    ticks: { callback: ruler.text, maxRotation: 0, autoSkipPadding: along === "x" ? 10 : 0, font: { size: 11 } },
    grid: { color: cssValue("--grid"), drawBorder: false, tickLength: 4 },
    afterBuildTicks: (scale) => { scale.ticks = ruler.ticks.map((value) => ({ value })); },
    // Charts that lie above one another share their left and right edges.
    afterFit: (scale) => { along === "y" ? (scale.width = 70) : (scale.paddingRight = 22); },
  };
}

// `top` is the end of the vertical axis.
function datasetsOf(spec, line, top) {
  const ink = colour(line.colour) + (line.faint ? "88" : "");
  const isAbove = (at) => line.outlier?.[at] && line.y[at] > top;
  const joined = line.stroke !== "points" && line.stroke !== "stalls";
  const pointsOf = (values) => line.x.map((x, at) => ({
    x,
    y: spec.y.log && values[at] <= 0 ? null : isAbove(at) ? top : values[at],
    value: values[at],
  }));
  const isAlone = (at) => (line.y[at - 1] ?? null) === null && (line.y[at + 1] ?? null) === null;
  const radius = (at) => line.stroke === "stalls" || isAbove(at) ? 4.5
    : line.view || !joined ? (line.x.length > 200 ? 1.6 : line.faint ? 2.2 : 3.2)
    : isAlone(at) ? 2.5 : 0;
  const main = {
    line,
    label: line.label,
    data: pointsOf(line.y),
    showLine: joined,
    clip: 6,
    borderColor: ink,
    backgroundColor: ink,
    borderWidth: line.x.length > 200 || line.faint ? 1.2 : 1.8,
    borderDash: DASHES[line.stroke] ?? [],
    pointStyle: line.x.map((_, at) => (line.stroke === "stalls" || isAbove(at) ? "triangle" : "circle")),
    pointBorderWidth: 1.2,
    pointRadius: line.x.map((_, at) => radius(at)),
    pointBackgroundColor: line.x.map((_, at) => (line.hollow?.[at] ? cssValue("--paper") : ink)),
  };
  if (!line.peak) return [main];
  const shade = { borderWidth: 0.8, borderColor: `${ink}88`, backgroundColor: `${ink}22`, pointRadius: 0, fill: "-1" };
  return [main, { ...main, ...shade, label: `${line.label}, peak`, data: pointsOf(line.peak) }];
}

// Stalls and the knee's interval behind the lines, and limits and the knee in front of them.
const marksOf = (spec) => ({
  id: "marks",
  beforeDatasetsDraw({ ctx, chartArea: area, scales }) {
    ctx.save();
    for (const band of spec.bands) {
      const [left, right] = [band.from, band.to].map((x) => Math.max(Math.min(scales.x.getPixelForValue(x), area.right), area.left));
      ctx.fillStyle = `${colour(band.colour)}30`;
      ctx.fillRect(left, area.top, right - left, area.height);
    }
    ctx.restore();
  },
  afterDatasetsDraw({ ctx, chartArea: area, scales }) {
    ctx.save();
    ctx.font = `600 11px ${FONT}`;
    const taken = [];
    const write = (text, left, top) => {
      const width = ctx.measureText(text).width;
      left = Math.max(Math.min(left, area.right - width - 2), area.left + 2);
      while (taken.some(([x, y, w]) => Math.abs(y - top) < 13 && x < left + width && left < x + w)) top += 13;
      taken.push([left, top, width]);
      Object.assign(ctx, { lineWidth: 3, strokeStyle: cssValue("--paper"), textAlign: "left", textBaseline: "top" });
      ctx.setLineDash([]);
      ctx.strokeText(text, left, top);
      ctx.fillText(text, left, top);
    };
    for (const rule of spec.rules) {
      const [x, y] = ["x", "y"].map((along) => (rule[along] === null ? null : scales[along].getPixelForValue(rule[along])));
      ctx.fillStyle = ctx.strokeStyle = rule.colour === null ? cssValue("--bad") : colour(rule.colour);
      ctx.lineWidth = 1.2;
      ctx.setLineDash([4, 3]);
      ctx.beginPath();
      ctx.moveTo(x ?? area.left, y ?? area.top);
      ctx.lineTo(x ?? area.right, y ?? area.bottom);
      ctx.stroke();
      if (x === null) write(rule.label, area.left + 4, Math.max(y - 14, area.top));
      else write(rule.label, x > area.left + area.width / 3 ? x - ctx.measureText(rule.label).width - 5 : x + 5, area.top + 3);
    }
    ctx.restore();
  },
});

// One button for each label, which hides and shows its lines.
function addLegend(figure, chart) {
  const { datasets } = chart.data;
  const labels = new Set(datasets.map(({ line }) => line.label));
  if (labels.has("") || labels.size > 24) return;
  const legend = Object.assign(document.createElement("div"), { className: "legend" });
  if (figure.classList.contains("strip")) figure.querySelector("figcaption").append(legend);
  else figure.querySelector(".plot").after(legend);
  for (const label of labels) {
    const own = datasets.filter(({ line }) => line.label === label);
    const button = legend.appendChild(document.createElement("button"));
    const sample = Object.assign(document.createElement("i"), { className: own[0].line.stroke });
    sample.style.color = own[0].borderColor;
    button.append(sample, label);
    button.onclick = () => {
      for (const dataset of own) dataset.hidden = !dataset.hidden;
      button.setAttribute("aria-pressed", !own[0].hidden);
      chart.update();
    };
  }
}

function erasePlot(figure) {
  Chart.getChart(figure.querySelector("canvas"))?.destroy();
  figure.querySelector(".legend")?.remove();
}

function drawPlot(figure, spec, openView) {
  erasePlot(figure);
  Chart.defaults.font.family = FONT;
  Chart.defaults.color = cssValue("--muted");
  const viewAt = ([hit]) => hit && chart.data.datasets[hit.datasetIndex].line.view?.[hit.index];
  const callbacks = {
    title: ([hit]) => hit?.dataset.line.note?.[hit.dataIndex] || (hit && quantity(spec.x.unit, hit.parsed.x)),
    label: ({ dataset, raw }) => ` ${dataset.label} ${quantity(spec.y.unit, raw.value)}`,
  };
  const scales = { x: scaleOf(spec, "x"), y: scaleOf(spec, "y") };
  const chart = new Chart(figure.querySelector("canvas"), {
    type: "scatter",
    data: { datasets: spec.lines.flatMap((line) => datasetsOf(spec, line, scales.y.max)) },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      scales,
      plugins: { legend: { display: false }, tooltip: { callbacks, filter: ({ raw }) => raw.y !== null } },
      onClick: (_, hits) => viewAt(hits) && openView(viewAt(hits)),
      onHover: (_, hits) => { chart.canvas.style.cursor = viewAt(hits) ? "pointer" : ""; },
    },
    plugins: [marksOf(spec)],
  });
  addLegend(figure, chart);
}
