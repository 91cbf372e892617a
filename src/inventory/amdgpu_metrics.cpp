#include "inventory/amdgpu_metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

namespace rackgauge::inventory {
namespace {

// The numbers of amdgpu_metrics_attr_id, which revision 1.9 puts before each figure.
enum MetricsAttribute : unsigned {
  kHotspotCelsius = 0,
  kEnergy = 7,
  kTicks = 9,
  kFirstThrottledTicks = 10,  // Those of kAmdgpuThrottlers follow one another.
  kXgmiLanes = 18,
  kXgmiRate = 19,
  kFirstPcieError = 24,  // As do those of kAmdgpuPcieErrors.
  kFirstPcieNak = 27,
  kXgmiRead = 29,
  kXgmiWritten = 30,
  kXgmiStatus = 31,
  kThrottleBits = 1024,  // Only revision 1.3 has it, so its number is beyond the kernel's.
};

// `count` numbers of `width` bytes. They are one attribute's array if it is per link, and else successive attributes.
struct MetricsField {
  unsigned attribute;
  size_t offset;
  size_t width;
  size_t count = 1;
};

using MetricsFigures = std::map<unsigned, std::vector<AmdgpuMetrics::Figure>>;

constexpr size_t kMetricsHeaderBytes = 4;
constexpr unsigned kSelfDescribingRevision = 9;

std::span<const MetricsField> fixed_metrics_layout(uint64_t content_revision) {
  static constexpr auto kRevision3 =
      std::to_array<MetricsField>({{kHotspotCelsius, 6, 2}, {kEnergy, 24, 8}, {kThrottleBits, 112, 8}});
  static constexpr auto kRevision4 = std::to_array<MetricsField>({{kEnergy, 24, 8},
                                                                  {kXgmiLanes, 52, 2, 2},
                                                                  {kFirstPcieError, 80, 8, 3},
                                                                  {kXgmiRead, 104, 8, 8},
                                                                  {kXgmiWritten, 168, 8, 8}});
  static constexpr auto kRevision5 = std::to_array<MetricsField>({{kEnergy, 88, 8},
                                                                  {kXgmiLanes, 116, 2, 2},
                                                                  {kFirstPcieError, 144, 8, 3},
                                                                  {kFirstPcieNak, 168, 4, 2},
                                                                  {kXgmiRead, 176, 8, 8},
                                                                  {kXgmiWritten, 240, 8, 8}});
  static constexpr auto kRevision6 = std::to_array<MetricsField>({{kEnergy, 16, 8},
                                                                  {kTicks, 32, 4, 6},
                                                                  {kXgmiLanes, 64, 2, 2},
                                                                  {kFirstPcieError, 96, 8, 3},
                                                                  {kFirstPcieNak, 120, 4, 2},
                                                                  {kXgmiRead, 128, 8, 8},
                                                                  {kXgmiWritten, 192, 8, 8}});
  // Revision 1.8 differs only after these.
  static constexpr auto kRevision7 = std::to_array<MetricsField>({{kEnergy, 24, 8},
                                                                  {kTicks, 40, 4, 6},
                                                                  {kXgmiLanes, 72, 2, 2},
                                                                  {kFirstPcieError, 104, 8, 3},
                                                                  {kFirstPcieNak, 128, 4, 2},
                                                                  {kXgmiRead, 136, 8, 8},
                                                                  {kXgmiWritten, 200, 8, 8},
                                                                  {kXgmiStatus, 264, 2, 8}});
  static constexpr std::array<std::span<const MetricsField>, kSelfDescribingRevision> kLayouts = {
      {{}, {}, {}, kRevision3, kRevision4, kRevision5, kRevision6, kRevision7, kRevision7}};
  return content_revision < kLayouts.size() ? kLayouts.at(content_revision) : std::span<const MetricsField>();
}

uint64_t little_endian_number(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t index = 0; index < bytes.size(); ++index)
    number |= uint64_t{static_cast<uint8_t>(bytes[index])} << (8 * index);
  return number;
}

bool take_metrics_field(std::string_view bytes, const MetricsField& field, bool is_array, MetricsFigures& figures) {
  if (field.offset + field.width * field.count > bytes.size()) return false;
  for (unsigned index = 0; index < field.count; ++index) {
    const std::string_view number = bytes.substr(field.offset + index * field.width, field.width);
    const bool is_set = number.find_first_not_of('\xff') != std::string_view::npos;
    figures[field.attribute + (is_array ? 0 : index)].push_back(is_set ? std::optional(little_endian_number(number))
                                                                       : std::nullopt);
  }
  return true;
}

// After the header comes a count. Then each attribute has a 64-bit tag and its values, with no padding.
bool take_tagged_metrics(std::string_view bytes, MetricsFigures& figures) {
  constexpr size_t kCountBytes = 4;
  constexpr size_t kTagBytes = 8;
  constexpr uint64_t kTypes = 8;  // Unsigned and signed, of 1, 2, 4 and 8 bytes.
  size_t offset = kMetricsHeaderBytes + kCountBytes;
  if (bytes.size() < offset) return false;
  for (uint64_t left = little_endian_number(bytes.substr(kMetricsHeaderBytes, kCountBytes)); left > 0; --left) {
    if (offset + kTagBytes > bytes.size()) return false;
    const uint64_t tag = little_endian_number(bytes.substr(offset, kTagBytes));
    const uint64_t type = tag >> 20 & 0xf;
    const MetricsField field{static_cast<unsigned>(tag >> 10 & 0x3ff), offset + kTagBytes, size_t{1} << (type / 2),
                             tag & 0x3ff};
    if (type >= kTypes || !take_metrics_field(bytes, field, true, figures)) return false;
    offset = field.offset + field.width * field.count;
  }
  return true;
}

// From indep_throttle_status, whose bits are amdgpu_smu.h's SMU_THROTTLER_*_BIT.
auto throttlers_in(uint64_t bits, AmdgpuMetrics::Figure hotspot_celsius) {
  // RDNA 3 and 4 set the hot spot's bit even when they are idle and cold.
  constexpr uint64_t kHotspotBit = uint64_t{1} << 36;
  constexpr uint64_t kLeastHotCelsius = 95;
  if (hotspot_celsius.value_or(0) < kLeastHotCelsius) bits &= ~kHotspotBit;
  constexpr std::array<uint64_t, kAmdgpuThrottlers.size()> kMasks = {0xc000'0000'0000, 0x00ff'00ff, 0x0c3b'0000'0000,
                                                                     0x33c0'0000'0000, 0x0004'0000'0000};
  std::array<bool, kAmdgpuThrottlers.size()> acting{};
  std::ranges::transform(kMasks, acting.begin(), [&](uint64_t mask) { return (bits & mask) != 0; });
  return acting;
}

void name_metrics_figures(MetricsFigures& figures, AmdgpuMetrics& metrics) {
  constexpr double kJoulesPerUnit = 0x1p-16;
  const auto one = [&](unsigned attribute) {
    return figures[attribute].empty() ? std::nullopt : figures[attribute].front();
  };
  // The driver writes 0 for the energy of a package's second die, and for the XGMI of a GPU that has none.
  const auto unless_zero = [&](unsigned attribute) { return one(attribute) == 0U ? std::nullopt : one(attribute); };
  if (const auto energy = unless_zero(kEnergy)) metrics.energy_joules = static_cast<double>(*energy) * kJoulesPerUnit;
  if (const auto bits = one(kThrottleBits)) metrics.is_throttled = throttlers_in(*bits, one(kHotspotCelsius));
  metrics.ticks = one(kTicks);
  for (unsigned attribute = kFirstThrottledTicks; auto& ticks : metrics.throttled_ticks) ticks = one(attribute++);
  // The firmware's counts have 32 bits, so its "not available" does not fill a wider field.
  for (unsigned attribute = kFirstPcieError; auto& count : metrics.pcie_errors) {
    count = one(attribute++);
    if (count == UINT32_MAX) count.reset();
  }
  metrics.xgmi_lanes = unless_zero(kXgmiLanes);
  metrics.xgmi_gbit_per_s = unless_zero(kXgmiRate);
  metrics.xgmi_link_is_up = figures[kXgmiStatus];
  // Some drivers put a sum of bandwidths under these numbers, as one value for all the links.
  if (figures[kXgmiRead].size() > 1) metrics.xgmi_read_kib = figures[kXgmiRead];
  if (figures[kXgmiWritten].size() > 1) metrics.xgmi_written_kib = figures[kXgmiWritten];
}

}  // namespace

std::optional<AmdgpuMetrics> parse_amdgpu_metrics(std::string_view bytes) {
  if (bytes.size() < kMetricsHeaderBytes) return std::nullopt;
  const uint64_t size = little_endian_number(bytes.substr(0, 2));
  const uint64_t format = little_endian_number(bytes.substr(2, 1));
  const uint64_t content = little_endian_number(bytes.substr(3, 1));
  // Text or noise would otherwise pass for a revision that is yet to come.
  if (size < kMetricsHeaderBytes || size > bytes.size() || format == 0) return std::nullopt;
  bytes = bytes.substr(0, size);
  const std::span<const MetricsField> layout = fixed_metrics_layout(content);
  AmdgpuMetrics metrics{.revision = fmt::format("{}.{}", format, content),
                        .is_known = format == 1 && (content == kSelfDescribingRevision || !layout.empty())};
  if (!metrics.is_known) return metrics;
  MetricsFigures figures;
  if (layout.empty() && !take_tagged_metrics(bytes, figures)) return std::nullopt;
  for (const MetricsField& field : layout) {
    const bool is_per_link = field.attribute >= kXgmiRead && field.attribute <= kXgmiStatus;
    if (!take_metrics_field(bytes, field, is_per_link, figures)) return std::nullopt;
  }
  name_metrics_figures(figures, metrics);
  return metrics;
}

}  // namespace rackgauge::inventory
