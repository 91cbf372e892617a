// A chart as data, which data/page/plot.js draws.
#pragma once

#include "base/json/codec.h"
#include "base/json/writer.h"
#include "view/html/markup.h"

namespace rackgauge::html {

// The colours are --c0 to --c13 of page.css: eight that are taken in turn, two without a hue, and four that only ever
// stand for the client, the server, the link and the load.
inline constexpr size_t kHues = 8;
inline constexpr size_t kDark = 8;
inline constexpr size_t kGrey = 9;
inline constexpr size_t kFirstCauseColour = 10;

struct Axis {
  std::string title;
  // "ns", "s", "B", "B/s", "Hz", "ns/s", "ops/s" and "/s" are scaled to fit, and so is "B/s in bits", whose values are
  // still bytes. "nines" is a percentile, with 3 for 99.9, and "unix" a time of day. Any other is shown as it is.
  std::string unit;
  bool log = false;
  std::optional<double> end;
  RACKGAUGE_FIELDS(title, unit, log, end)
};

struct Point {
  double x = 0;
  std::optional<double> y;  // None breaks the line.
  std::optional<double> peak;
  std::string note;
  std::string view;  // What a click on it shows.
  bool hollow = false;
  bool outlier = false;  // It does not stretch the vertical axis, and is drawn at the top edge if it lies beyond.
};

struct Line {
  std::string label;
  size_t colour = 0;
  std::string_view stroke = "solid";  // Or "dashed", "dotted", "points", "stalls".
  std::vector<Point> points;
  bool faint = false;
};

// Straight across the chart, at one of x and y. Without a colour it is a limit.
struct Rule {
  std::string label;
  std::optional<double> x;
  std::optional<double> y;
  std::optional<size_t> colour;
  RACKGAUGE_FIELDS(label, x, y, colour)
};

struct Band {
  double from;
  double to;
  size_t colour;
};

struct Plot {
  std::string title;
  Axis x;
  Axis y;
  std::string_view size = "tall";  // Or "medium", "strip".
  std::vector<Line> lines;
  std::vector<Rule> rules;
  std::vector<Band> bands;
  std::string note;
};

// Nothing if it has no point, or if Chart.js was not built in.
Html draw(const Plot& plot);

// A script element that holds the object which `write` fills, and which no text in it can end.
Html data_element(const std::function<void(JsonWriter&)>& write);

// To five digits, which are more than a screen shows.
std::optional<double> shortened(std::optional<double> value);

}  // namespace rackgauge::html
