// Each part of the input is a *.prom file.
#include "agent/outputs/json_line.h"
#include "agent/outputs/prometheus.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "sources/host/exposition.h"
#include "sources/registry.h"
#include "support/scratch_folder.h"

namespace rackgauge::fuzz {

void textfile(std::string_view input) {
  const ScratchFolder folder;
  size_t number = 0;
  for (const std::string_view part : parts_of(input)) folder.write(fmt::format("{}.prom", number++), part);
  const sources::Settings settings{.textfile_folders = {folder.path()}};
  const auto sample = std::make_shared<const sources::Sample>(
      sources::Collector(find_named(sources::all_sources(), "textfile"), settings).collect());
  require_json(agent::json_line({sample}, {}));

  std::string page;
  agent::append_prometheus(*sample, page);
  size_t series = 0;
  require(accepts([&] {
            for (const auto& [name, family] : sources::parse_exposition(page)) series += family.series.size();
          }),
          "the page reads back");
  require(series >= sample->values.size(), "the page has every series");
}

}  // namespace rackgauge::fuzz
