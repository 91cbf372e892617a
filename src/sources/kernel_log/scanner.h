// Turns a kernel's log of any length into a bounded list of events.
#pragma once

#include <array>
#include <unordered_map>

#include "sources/kernel_log/messages.h"

namespace rackgauge::sources {

class LogScanner {
 public:
  static constexpr size_t kLongestLine = 8192;  // The most that /dev/kmsg gives at once. The rest of a line is dropped.
  static constexpr size_t kLongestQuote = 240;
  // Of faults, of link losses and of the rest, so that a flood of one class cannot crowd out another.
  static constexpr size_t kMostEventsOfAClass = 2048;

  // With the time since boot, the records of /dev/kmsg are dated.
  explicit LogScanner(std::optional<Nanos> now = std::nullopt) : now_(now) {}

  // A piece may end anywhere.
  void add(std::string_view piece);
  // Takes a last line that has no line break.
  void finish();

  // In the order of their first lines.
  node::KernelLog log() const;
  bool has_kernel_lines() const { return has_kernel_lines_; }
  bool has_binary_data() const;
  bool has_dropped_events() const { return has_dropped_events_; }

 private:
  struct Tally {
    node::KernelEvent event;
    std::array<uint64_t, LogMessage::kWordings> counts{};
    std::array<uint64_t, LogMessage::kWordings> counts_in_last_day{};
    std::optional<Nanos> latest;
    bool is_from_probing = false;
  };

  void take_line();
  void count(const LogMessage& message, const LogLine& line);
  void note_recovery(const LogMessage& recovery, const LogLine& line);
  std::optional<double> age_of(std::optional<Nanos> since_boot) const;

  std::optional<Nanos> now_;
  MessageMatcher matcher_;
  std::string piece_;
  std::string line_;
  std::string key_;
  std::unordered_map<std::string, size_t> places_;  // In tallies_.
  std::vector<Tally> tallies_;
  std::array<size_t, 3> class_sizes_{};
  std::optional<Nanos> overwritten_before_;
  uint64_t lines_ = 0;
  uint64_t control_bytes_ = 0;
  bool has_colour_ = false;
  bool has_packed_data_ = false;
  bool has_kernel_lines_ = false;
  bool has_dropped_events_ = false;
};

}  // namespace rackgauge::sources
