#include "view/html/plot.h"

#include <cmath>

#include "view/html/assets.h"

namespace rackgauge::html {
namespace {

bool has_points(const Line& line) {
  return std::ranges::any_of(line.points, [](const Point& point) { return point.y.has_value(); });
}

void add_line(JsonWriter& json, const Line& line, const Axis& along) {
  // An optional column is left out if no point sets it.
  const auto add_column = [&](std::string_view key, bool always, auto value_of) {
    const auto is_set = [&](const Point& point) { return value_of(point) != decltype(value_of(point)){}; };
    if (!always && std::ranges::none_of(line.points, is_set)) return;
    json.open_array(key, JsonWriter::kOneLine);
    for (const Point& point : line.points) json.add({}, value_of(point));
    json.close();
  };
  json.open_row();
  json.add("label", line.label);
  json.add("colour", line.colour);
  json.add("stroke", line.stroke);
  if (line.faint) json.add("faint", true);
  add_column("x", true, [&](const Point& point) {
    return along.unit == "unix" ? std::round(point.x * 1e3) / 1e3 : shortened(point.x).value_or(0);
  });
  add_column("y", true, [](const Point& point) { return shortened(point.y); });
  add_column("peak", false, [](const Point& point) { return shortened(point.peak); });
  add_column("note", false, [](const Point& point) { return point.note; });
  add_column("view", false, [](const Point& point) { return point.view; });
  add_column("hollow", false, [](const Point& point) { return point.hollow; });
  add_column("outlier", false, [](const Point& point) { return point.outlier; });
  json.close();
}

void add_plot(JsonWriter& json, const Plot& plot) {
  json.add("size", plot.size);
  json.add_plain("x", to_json(plot.x));
  json.add_plain("y", to_json(plot.y));
  json.open_array("lines", JsonWriter::kOneLine);
  for (const Line& line : plot.lines) {
    if (has_points(line)) add_line(json, line, plot.x);
  }
  json.close();
  json.add_plain("rules", to_json(plot.rules));
  json.open_array("bands", JsonWriter::kOneLine);
  for (const Band& band : plot.bands) {
    json.open_row();
    json.add("from", shortened(band.from));
    json.add("to", shortened(band.to));
    json.add("colour", band.colour);
    json.close();
  }
  json.close();
}

}  // namespace

std::optional<double> shortened(std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return std::nullopt;
  return std::strtod(fmt::format("{:.5g}", *value).c_str(), nullptr);
}

Html data_element(const std::function<void(JsonWriter&)>& write) {
  std::string source;
  Buffer buffer([&](std::string_view piece) {
    for (const char& letter : piece) source += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  });
  JsonWriter json(buffer);
  json.open_row();
  write(json);
  json.close();
  buffer.flush();
  return markup(R"(<script type="application/json">{}</script>)", Html::verbatim(std::move(source)));
}

Html draw(const Plot& plot) {
  if (!has_charts() || std::ranges::none_of(plot.lines, has_points)) return {};
  return markup(R"(<figure class="{}"><figcaption><b>{}</b></figcaption>)"
                R"(<div class="plot"><canvas role="img" aria-label="{}"></canvas></div>{}{}</figure>)",
                plot.size, plot.title, plot.title,
                plot.note.empty() ? Html() : markup(R"(<p class="note">{}</p>)", plot.note),
                data_element([&](JsonWriter& json) { add_plot(json, plot); }));
}

}  // namespace rackgauge::html
