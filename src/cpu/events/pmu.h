#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include "base/system_files.h"
#include "base/topology.h"

namespace rackgauge::cpu {

// perf_event_attr's config, config1 and config2.
using Config = std::array<uint64_t, 3>;

// One part of "event=0x1a0,umask=1".
struct Term {
  std::string name;  // In lower case.
  std::optional<std::string> value;
};

std::vector<Term> parse_terms(std::string_view text);

// What a file of a PMU's format/ folder says, such as "config:0-7,32-35".
class BitField {
 public:
  // Throws if it is malformed. "config:" may be left out.
  explicit BitField(std::string_view format);

  uint64_t largest() const;
  // Fills the field's bits from the lowest up, in place of what they held.
  void put(uint64_t value, Config& config) const;
  uint64_t get(const Config& config) const;

 private:
  size_t word_ = 0;
  uint64_t mask_ = 0;
};

// From the largest core down, as a hybrid's microarchitectures are named.
inline constexpr std::array<std::string_view, 3> kHybridPmus = {"cpu_core", "cpu_atom", "cpu_lowpower"};

// A source of events, as sysfs describes it. A server has hundreds, so formats and events are read when first needed.
class Pmu {
 public:
  // One that this machine lacks, with the usual layout, such as "event=0-7 umask=8-15".
  static Pmu assumed(std::string_view name, std::string_view layout);

  bool is_assumed() const { return folder.empty(); }
  // By its name, with or without "uncore_" and an instance's number; "cpu" is every core PMU.
  bool answers_to(std::string_view pattern) const;
  // Whether its identifier matches the "Compat" of an entry in perf's tables.
  bool is_compatible(const std::string& pattern) const;

  // Throws if the format is malformed.
  std::optional<BitField> field(const std::string& term) const;
  // Puts a term's number into its field. Throws if there is no such field, or it is too narrow.
  void apply(const Term& term, Config& config) const;

  // The files of the PMU's events/ directory, keyed by their names in lower case.
  const std::map<std::string, std::string>& events() const;
  std::string read(const std::filesystem::path& relative) const;

  std::string name;
  std::optional<uint32_t> type;  // The kernel numbers most PMUs as it boots.
  bool is_core = false;
  bool is_uncore = false;  // It counts for the machine, and not for a task.
  CpuList cpus;            // Where it is opened; empty for anywhere.
  std::filesystem::path folder;

 private:
  const std::map<std::string, std::string>& formats() const;

  mutable std::optional<std::map<std::string, std::string>> formats_;
  mutable std::optional<std::map<std::string, std::string>> events_;
};

std::vector<Pmu> discover_pmus(const SystemFiles& files);

}  // namespace rackgauge::cpu
