// The same bytes as each of amdgpu's files that report a GPU's health.
#include <algorithm>
#include <utility>

#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "inventory/amdgpu_metrics.h"
#include "inventory/amdgpu_ras.h"

namespace rackgauge::fuzz {

void amdgpu_files(std::string_view input) {
  if (inventory::parse_ras_counts(input))
    require(input.find("ue") != std::string_view::npos, "a count of uncorrected errors is never made up");
  if (const std::optional<inventory::BadPageCounts> pages = inventory::parse_bad_pages(input)) {
    require(std::cmp_equal(2 * (pages->retired + pages->pending + pages->failed), std::ranges::count(input, ':')),
            "each line is one page");
  }
  const std::optional<inventory::AmdgpuMetrics> metrics = inventory::parse_amdgpu_metrics(input);
  if (!metrics) return;
  const size_t links =
      metrics->xgmi_link_is_up.size() + metrics->xgmi_read_kib.size() + metrics->xgmi_written_kib.size();
  require(links <= input.size(), "each link's figure takes a byte");
  require(metrics->is_known || (links == 0 && !metrics->energy_joules), "an unknown revision has no figures");
}

}  // namespace rackgauge::fuzz
