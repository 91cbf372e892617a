// What the kernel's log says of a node's hardware.
#pragma once

#include <optional>

#include "base/json/fields.h"
#include "base/names.h"

namespace rackgauge::node {

enum class LogTopic {
  kOther,
  kXid,
  kSxid,
  kGpuReset,
  kGpuStart,
  kGpuHeat,
  kGpuUncorrectable,
  kGpuBadPages,
  kAerFatal,
  kAerNonFatal,
  kMachineCheck,
  kMemoryFailure,
  kAdapterFirmware,
  kAdapterHeat,
  kAdapterModule,
  kAdapterPower,
  kLinkLoss,
};

inline constexpr auto kLogTopics = std::to_array<Named<LogTopic>>({{"other", LogTopic::kOther},
                                                                   {"xid", LogTopic::kXid},
                                                                   {"sxid", LogTopic::kSxid},
                                                                   {"gpu-reset", LogTopic::kGpuReset},
                                                                   {"gpu-start", LogTopic::kGpuStart},
                                                                   {"gpu-heat", LogTopic::kGpuHeat},
                                                                   {"gpu-uncorrectable", LogTopic::kGpuUncorrectable},
                                                                   {"gpu-bad-pages", LogTopic::kGpuBadPages},
                                                                   {"aer-fatal", LogTopic::kAerFatal},
                                                                   {"aer-non-fatal", LogTopic::kAerNonFatal},
                                                                   {"machine-check", LogTopic::kMachineCheck},
                                                                   {"memory-failure", LogTopic::kMemoryFailure},
                                                                   {"adapter-firmware", LogTopic::kAdapterFirmware},
                                                                   {"adapter-heat", LogTopic::kAdapterHeat},
                                                                   {"adapter-module", LogTopic::kAdapterModule},
                                                                   {"adapter-power", LogTopic::kAdapterPower},
                                                                   {"link-loss", LogTopic::kLinkLoss}});
constexpr const auto& names_of(LogTopic) { return kLogTopics; }

// From the least to the most serious.
enum class Gravity {
  kApplication,  // A program went wrong, and the hardware did not.
  kMinor,
  kFault,
  kLastingFault,  // Only a reset or a reboot clears it.
};

inline constexpr auto kGravities = std::to_array<Named<Gravity>>({{"application", Gravity::kApplication},
                                                                  {"minor", Gravity::kMinor},
                                                                  {"fault", Gravity::kFault},
                                                                  {"lasting-fault", Gravity::kLastingFault}});
constexpr const auto& names_of(Gravity) { return kGravities; }

// All the repeats of one message about one device.
struct KernelEvent {
  LogTopic topic = LogTopic::kOther;
  Gravity gravity = Gravity::kMinor;
  std::string pci;
  std::string interface;           // Of a link loss. It may be an RDMA adapter's name.
  std::optional<unsigned> number;  // Of an Xid or an SXid.
  uint64_t count = 0;
  // Only the running kernel's log is dated.
  std::optional<uint64_t> count_in_last_day;
  std::optional<double> age_s;  // Of the latest.
  bool is_mended = false;       // Since the latest, its driver was loaded again or said that the device has recovered.
  std::string message;          // The first.
  RACKGAUGE_FIELDS(open_ended(topic), open_ended(gravity), or_null(pci), or_null(interface), number, count,
                   count_in_last_day, age_s, is_mended, message)
};

struct KernelLog {
  std::string source;
  uint64_t lines = 0;
  std::optional<double> overwritten_before_s;  // The age of the oldest record, if the kernel has dropped older ones.
  std::vector<KernelEvent> events;
  RACKGAUGE_FIELDS(source, lines, overwritten_before_s, events)
};

}  // namespace rackgauge::node
