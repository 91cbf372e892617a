// Which CPU this is, and which tables describe it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/system_files.h"

namespace rackgauge::cpu {

// What a CPU says that it is.
struct CpuId {
  static CpuId from_signature(std::string vendor, uint32_t leaf1_eax);
  static CpuId from_midr(uint32_t midr);
  // "AuthenticAMD-26-2-1" or "0x410fd4f0". Throws a usage error.
  static CpuId parse(std::string_view text);
  // On arm64, that of the first CPU.
  static CpuId read(const SystemFiles& files);

  // As perf writes it.
  std::string to_string() const;
  // By perf's rules: a regular expression on x86; on Arm, a MIDR that stands for its later revisions too.
  bool matches(const std::string& pattern) const;

  std::string vendor;  // On Arm, "arm:" and the implementer.
  unsigned family = 0;
  unsigned model = 0;     // On Arm, the part.
  unsigned stepping = 0;  // On Arm, 16 x the variant + the revision.
  std::optional<uint32_t> midr;

  bool operator==(const CpuId&) const = default;
};

std::optional<uint32_t> read_midr(unsigned cpu, const SystemFiles& files);

// A line of data/cpu/models.txt. What is not known is empty.
struct Model {
  static Model of(const CpuId& id);

  bool has_own_events() const { return !table.starts_with("generic"); }

  std::string_view uarch = "unknown";
  std::string_view table = "generic";
  std::string_view perf_table;
  std::string_view libpfm_pmu;
  std::string_view product;
};

// Whether that folder of perf's belongs to a CPU that we know.
bool is_known_perf_table(std::string_view name);

}  // namespace rackgauge::cpu
