// Each part is a file. The first and the last are the old and new sides of a comparison.
#include "base/json/codec.h"
#include "capture/info.h"
#include "compare/views.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "support/scratch_folder.h"
#include "timeline/timeline.h"
#include "view/html/report.h"
#include "view/text/timeline.h"

namespace rackgauge::fuzz {
namespace {

void require_json_from(const std::function<void(JsonWriter&)>& add) {
  std::string text;
  Buffer out([&](std::string_view piece) { text += piece; });
  JsonWriter json(out);
  json.open_object();
  add(json);
  json.close();
  out.flush();
  require_json(text);
}

void compare_files(const std::string& before, const std::string& after) {
  const auto side = [](const std::string& file) { return compare::pool("side", {compare::read_side(file)}); };
  const compare::Comparison comparison = compare::compare(side(before), side(after), {});
  compare::comparison_table(comparison, {});
  require_json_from([&](JsonWriter& json) { compare::add_comparison(json, comparison); });
}

void merge(const std::vector<std::string>& files) {
  static const OutputFile kDiscarded("/dev/null", std::nullopt);
  TimelineResult result;
  Observer unseen;
  timeline::merge({.files = files, .output = {"out", &kDiscarded}}, result, unseen);
  const Sink ignored = [](std::string_view) {};
  Terminal terminal{.print = ignored, .warn = ignored};
  print(result, terminal);
  require_json(to_json(result));
}

}  // namespace

void saved_results(std::string_view input) {
  const ScratchFolder folder;
  std::vector<std::string> files;
  for (const std::string_view part : parts_of(input)) files.push_back(folder.write(std::to_string(files.size()), part));
  if (files.empty()) return;
  accepts([&] {
    html::report_of_files(
        files, [](const std::string&) {}, capture::summarise_bytes);
  });
  accepts([&] { compare_files(files.front(), files.back()); });
  accepts([&] { merge(files); });
}

}  // namespace rackgauge::fuzz
