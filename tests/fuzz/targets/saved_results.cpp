// Each part is a file. The first and the last are the old and new sides of a comparison.
#include "compare/views.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "support/scratch_folder.h"
#include "view/html/report.h"
#include "view/timeline/timeline.h"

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
  const rgp::Progress unseen = [](double) {};
  const timeline::Timeline merged(files, std::nullopt, unseen);
  Buffer ignored([](std::string_view) {});
  merged.write(ignored, unseen);
  merged.text({});
  require_json_from([&](JsonWriter& json) { merged.add_to(json); });
}

}  // namespace

void saved_results(std::string_view input) {
  const ScratchFolder folder;
  std::vector<std::string> files;
  for (const std::string_view part : parts_of(input)) files.push_back(folder.write(std::to_string(files.size()), part));
  if (files.empty()) return;
  accepts([&] { html::report_of_files(files, [](const std::string&) {}); });
  accepts([&] { compare_files(files.front(), files.back()); });
  accepts([&] { merge(files); });
}

}  // namespace rackgauge::fuzz
