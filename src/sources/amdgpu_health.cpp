// AMD GPUs' identity, RAS counts, bad pages and gpu_metrics. Most of these files send a message to the firmware, so
// they are a source of their own, which is read less often than `amdgpu`.
#include <fcntl.h>

#include "base/units.h"
#include "inventory/amdgpu_metrics.h"
#include "inventory/amdgpu_ras.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

using inventory::AmdgpuMetrics;

class AmdgpuHealth {
 public:
  AmdgpuHealth(const inventory::Entry& card, ScrapeContext& in)
      : in_(in), card_(card.name), device_(card.folder + "device/") {
    // The link is "../../../0000:19:00.0".
    std::error_code ignored;
    pci_ = std::filesystem::read_symlink(card.folder + "device", ignored).filename();
    if (!inventory::is_pci_address(pci_)) pci_.clear();
  }

  void read() {
    if (in_.text(device_, "vendor") != "0x1002") return;
    // The driver has these and the bad pages in memory, so reading them wakes nothing.
    const std::string unique_id(in_.text_if_any(device_, "unique_id"));
    in_.add({"rackgauge_amdgpu_info", kGauge, "The identity of each card"},
            {{"card", card_},
             {"pci", pci_},
             {"unique_id", unique_id},
             {"vbios", in_.text_if_any(device_, "vbios_version")}},
            1);
    const std::vector<std::string> ras_files = in_.names_in(device_, "ras");
    read_bad_pages();
    if (is_suspended(in_, device_)) return;
    for (const std::string& file : ras_files) read_ras_counts(file);
    read_metrics(!ras_files.empty());
  }

 private:
  // ScrapeContext would trim the bytes, and would take the short reads of the bad pages' file for its end.
  std::optional<std::string> whole_file(const char* name, size_t most) {
    const Fd file(open((device_ + name).c_str(), O_RDONLY | O_CLOEXEC));
    std::string bytes;
    std::array<char, 4096> piece{};
    ssize_t got = file.valid() ? 1 : -1;
    while (got > 0 && bytes.size() <= most) {
      got = ::read(file.get(), piece.data(), piece.size());
      bytes.append(piece.data(), std::max<ssize_t>(got, 0));
    }
    if (got == 0) return bytes;
    const int failure = got < 0 ? errno : EFBIG;
    if (!inventory::is_missing(failure) && failure != EOPNOTSUPP) in_.note_errno(device_ + name, failure);
    return std::nullopt;
  }

  void note_damaged(std::string_view file) {
    in_.note(SourceState::kFailed, fmt::format("{}{} is damaged", device_, file));
  }

  void add(const MetricFamily& family, std::optional<double> value) {
    in_.add(family, {{"card", card_}, {"pci", pci_}}, value);
  }
  void add(const MetricFamily& family, Label label, std::optional<double> value) {
    in_.add(family, {{"card", card_}, {"pci", pci_}, label}, value);
  }

  void read_bad_pages() {
    constexpr const char* kFile = "ras/gpu_vram_bad_pages";
    const std::optional<std::string> text = whole_file(kFile, inventory::kLongestBadPageList);
    if (!text) return;
    const std::optional<inventory::BadPageCounts> pages = inventory::parse_bad_pages(*text);
    if (!pages) return note_damaged(kFile);
    for (const auto& [state, count] :
         {std::pair("retired", pages->retired), {"pending", pages->pending}, {"failed", pages->failed}})
      add({"rackgauge_amdgpu_bad_pages", kGauge, "Pages of the card's memory that have had errors"}, {"state", state},
          count);
  }

  void read_ras_counts(const std::string& file) {
    const std::string_view block = inventory::ras_block_of(file);
    if (block.empty()) return;
    const std::string_view text = in_.text(device_, "ras/", file);
    const std::optional<inventory::RasCounts> counts = inventory::parse_ras_counts(text);
    if (text == inventory::kRasInaccessible)
      return in_.note(SourceState::kFailed, fmt::format("{} is starting or being recovered", card_));
    if (!counts) return text.empty() ? void() : note_damaged("ras/" + file);
    for (const auto& [type, count] : {std::pair("deferred", counts->deferred),
                                      {"corrected", counts->corrected},
                                      {"uncorrected", counts->uncorrected}}) {
      in_.add({"rackgauge_amdgpu_ras_errors_total", kCounter, "Errors that ECC has found since the driver loaded"},
              {{"block", block}, {"card", card_}, {"pci", pci_}, {"type", type}}, count);
    }
  }

  void read_metrics(bool has_ras) {
    const std::optional<std::string> bytes = whole_file("gpu_metrics", inventory::kLongestAmdgpuMetrics);
    if (!bytes || bytes->empty()) return;
    const std::optional<AmdgpuMetrics> metrics = inventory::parse_amdgpu_metrics(*bytes);
    if (!metrics) return note_damaged("gpu_metrics");
    add({"rackgauge_amdgpu_metrics_known", kGauge, "0 if rackgauge cannot read this revision of gpu_metrics"},
        {"revision", metrics->revision}, metrics->is_known ? 1 : 0);
    // Consumer cards share revision 1.3 with MI100 and MI200, but not their unit of energy or valid throttle bits.
    if (metrics->revision == "1.3" && !has_ras) return;
    add({"rackgauge_amdgpu_energy_joules_total", kCounter, "Energy that the card has used"}, metrics->energy_joules);
    add_throttling(*metrics);
    add_xgmi(*metrics);
    for (size_t index = 0; index < metrics->pcie_errors.size(); ++index) {
      add({"rackgauge_amdgpu_pcie_errors_total", kCounter, "Error events on the card's PCIe link"},
          {"type", inventory::kAmdgpuPcieErrors.at(index)}, metrics->pcie_errors.at(index));
    }
  }

  void add_throttling(const AmdgpuMetrics& metrics) {
    add({"rackgauge_amdgpu_ticks_total", kCounter, "Times that the firmware has sampled its throttlers"},
        metrics.ticks);
    for (size_t index = 0; index < inventory::kAmdgpuThrottlers.size(); ++index) {
      const Label reason{"reason", inventory::kAmdgpuThrottlers.at(index)};
      add({"rackgauge_amdgpu_throttled_ticks_total", kCounter,
           "Firmware samples in which the card was throttled for this reason"},
          reason, metrics.throttled_ticks.at(index));
      if (metrics.is_throttled)
        add({"rackgauge_amdgpu_throttled", kGauge, "1 while the card is throttled for this reason"}, reason,
            metrics.is_throttled->at(index) ? 1 : 0);
    }
  }

  void add_xgmi(const AmdgpuMetrics& metrics) {
    add({"rackgauge_amdgpu_xgmi_lanes", kGauge, "The width of the card's XGMI links"}, metrics.xgmi_lanes);
    add({"rackgauge_amdgpu_xgmi_lane_bytes_per_second", kGauge, "The rate of one XGMI lane"},
        scaled(metrics.xgmi_gbit_per_s, kBytesPerGigabit));
    const auto add_links = [&](const MetricFamily& family, const std::vector<AmdgpuMetrics::Figure>& links,
                               double factor) {
      for (size_t link = 0; link < links.size(); ++link)
        add(family, {"link", std::to_string(link)}, scaled(links[link], factor));
    };
    add_links({"rackgauge_amdgpu_xgmi_link_up", kGauge,
               "1 if the XGMI link is up, 0 if it is down; disabled links are left out"},
              metrics.xgmi_link_is_up, 1);
    add_links({"rackgauge_amdgpu_xgmi_read_bytes_total", kCounter, "Data read over the XGMI link"},
              metrics.xgmi_read_kib, kKiB);
    add_links({"rackgauge_amdgpu_xgmi_written_bytes_total", kCounter, "Data written over the XGMI link"},
              metrics.xgmi_written_kib, kKiB);
  }

  ScrapeContext& in_;
  const std::string card_;
  const std::string device_;
  std::string pci_;
};

}  // namespace

void read_amdgpu_health(ScrapeContext& in) {
  for (const inventory::Entry& card : in.devices().gpus()) AmdgpuHealth(card, in).read();
}

}  // namespace rackgauge::sources
