// Numbers as people read them. Each unit is a ladder of [factor, name], by the names of view/html/plot.h.
"use strict";

const decimal = (name) => ["", "k", "M", "G", "T"].map((prefix, power) => [1000 ** power, prefix + name]);
const binary = (name) => ["", "Ki", "Mi", "Gi", "Ti"].map((prefix, power) => [1024 ** power, prefix + name]);
const LADDERS = new Map([
  ["ns", [[1, "ns"], [1e3, "us"], [1e6, "ms"], [1e9, "s"]]],
  ["s", [[1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"]]],
  ["ns/s", [[1, "ns per s"], [1e3, "us per s"], [1e6, "ms per s"], [1e9, "s per s"]]],
  ["rank", [[1, "rank"]]],
  ["B", binary("B")],
  ["B/s", binary("B/s")],
  ["B/s in bits", decimal("bit/s").map(([factor, name]) => [factor / 8, name])],
  ["Hz", decimal("Hz")],
  ["ops/s", [[1, "ops/s"], [1e3, "k ops/s"], [1e6, "M ops/s"], [1e9, "G ops/s"]]],
  ["/s", [[1, "per s"], [1e3, "k per s"], [1e6, "M per s"], [1e9, "G per s"]]],
]);

// The largest rung that leaves at least 1.
function rungFor(unit, value) {
  const ladder = LADDERS.get(unit) ?? [[1, unit], [1e6, `M ${unit}`], [1e9, `G ${unit}`]];
  return ladder.filter(([factor]) => Math.abs(value) >= factor * 0.9995).pop() ?? ladder[0];
}

const digits = (value, count = 3) => String(Number(value.toPrecision(count)));

// 3 nines are 99.9%.
const percentile = (nines) => String(Number((100 - 10 ** (2 - nines)).toFixed(Math.max(Math.ceil(nines) - 1, 0))));

function quantity(unit, value) {
  if (unit === "nines") return `p${percentile(value)}`;
  if (unit === "rank") return `rank ${value}`;
  if (unit === "unix") return `${new Date(value * 1000).toJSON()?.replace("T", " ").slice(0, -1)} UTC`;
  const [factor, name] = rungFor(unit, value);
  return `${digits(value / factor)} ${name}`;
}
