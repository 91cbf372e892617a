// Memory errors, as the kernel's EDAC drivers count them.
#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

constexpr auto kControllerFiles = std::to_array<FileRow>({
    {"ce_count", {"node_edac_correctable_errors_total", kCounter, "Corrected errors of each memory controller"}},
    {"ue_count", {"node_edac_uncorrectable_errors_total", kCounter, "Its errors that could not be corrected"}},
});

constexpr MetricFamily kRowCorrected{"node_edac_csrow_correctable_errors_total", kCounter,
                                     "Corrected errors of each chip-select row"};
constexpr MetricFamily kRowUncorrected{"node_edac_csrow_uncorrectable_errors_total", kCounter,
                                       "Its errors that could not be corrected"};
constexpr auto kRowFiles = std::to_array<FileRow>({{"ce_count", kRowCorrected}, {"ue_count", kRowUncorrected}});
constexpr auto kNoRowFiles =
    std::to_array<FileRow>({{"ce_noinfo_count", kRowCorrected}, {"ue_noinfo_count", kRowUncorrected}});

constexpr auto kChannelFiles = std::to_array<FileRow>({
    {"ce_count", {"node_edac_channel_correctable_errors_total", kCounter, "Corrected errors of a row's channels"}},
    {"ue_count", {"node_edac_channel_uncorrectable_errors_total", kCounter, "Those that could not be corrected"}},
});

// Newer kernels have no csrow folders, only these. node_exporter does not read them.
constexpr auto kDimmFiles = std::to_array<FileRow>({
    {"dimm_ce_count", {"rackgauge_edac_dimm_correctable_errors_total", kCounter, "Corrected errors of each DIMM"}},
    {"dimm_ue_count",
     {"rackgauge_edac_dimm_uncorrectable_errors_total", kCounter, "Uncorrectable errors of each DIMM"}},
});

// node_exporter's spelling: "mc#0csrow#1channel#0" becomes "mc0_csrow1_channel0".
std::string channel_label(std::string_view text) {
  std::string label;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with("csrow") || text.starts_with("channel")) label += '_';
    if (text.front() != '#') label += text.front();
  }
  return label.empty() ? "unknown" : label;
}

void read_csrow(const std::string& folder, std::string_view controller, std::string_view row, ScrapeContext& in) {
  add_files(folder, kRowFiles, {{"controller", controller}, {"csrow", row}}, in);
  for (const std::string& file : in.names_in(folder)) {
    std::string_view ending = file;
    const std::string_view channel = digits_after("ch", take_until(ending, '_'));
    if (channel.empty() || ending != "ce_count") continue;
    const std::string start = fmt::format("{}ch{}_", folder, channel);
    const std::string label = channel_label(in.text_if_any(start, "dimm_label"));
    add_files(start, kChannelFiles,
              {{"channel", channel}, {"controller", controller}, {"csrow", row}, {"dimm_label", label}}, in);
  }
}

}  // namespace

void read_edac(ScrapeContext& in) {
  const std::string controllers = in.sys + "devices/system/edac/mc/";
  for (const std::string& name : in.names_in(controllers)) {
    const std::string_view controller = digits_after("mc", name);
    if (controller.empty()) continue;
    const std::string folder = controllers + name + '/';
    add_files(folder, kControllerFiles, {{"controller", controller}}, in);
    add_files(folder, kNoRowFiles, {{"controller", controller}, {"csrow", "unknown"}}, in);
    for (const std::string& entry : in.folders_in(folder)) {
      if (const std::string_view row = digits_after("csrow", entry); !row.empty())
        read_csrow(folder + entry + '/', controller, row, in);
      if (digits_after("dimm", entry).empty() && digits_after("rank", entry).empty()) continue;
      const std::string label(in.text_if_any(folder, entry, "/dimm_label"));
      add_files(folder + entry + '/', kDimmFiles, {{"controller", controller}, {"dimm", entry}, {"dimm_label", label}},
                in);
    }
  }
}

}  // namespace rackgauge::sources
