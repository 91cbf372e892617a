// What was measured on one path. Rank 0 keeps millions of these, so they are small and flat.
#pragma once

#include <array>
#include <cmath>
#include <deque>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "mesh/schedule.h"
#include "result/bench/step.h"

namespace rackgauge::mesh {

inline constexpr uint64_t kMaxCells = 100'000'000;
inline constexpr float kUnmeasured = std::numeric_limits<float>::quiet_NaN();
// Fewer retransmissions or drops may be the control connection's, or other traffic's.
inline constexpr float kFewestSigns = 5;

enum class CellStatus : uint8_t { kOk, kUnreachable, kTimeout, kFailed };

inline constexpr auto kCellStatuses = std::to_array<Named<CellStatus>>({{"ok", CellStatus::kOk},
                                                                        {"unreachable", CellStatus::kUnreachable},
                                                                        {"timeout", CellStatus::kTimeout},
                                                                        {"failed", CellStatus::kFailed}});

// The counters of one end that tell a host's trouble from the network's.
struct EndSigns {
  float cpu_wait = kUnmeasured;  // The share of the window in which its workers were kept from their CPUs.
  float retransmits = kUnmeasured;
  float drops = kUnmeasured;
  float congestion = kUnmeasured;  // Notifications and marked packets.
};

struct Cell {
  bool ok() const { return status == CellStatus::kOk; }
  bool has(Flag flag) const { return (flags >> static_cast<unsigned>(flag) & 1U) != 0; }
  bool was_cut_off() const {
    return had_outage || status == CellStatus::kUnreachable || status == CellStatus::kTimeout;
  }
  // Of the end that waited longer.
  float cpu_wait() const { return std::fmax(sender.cpu_wait, receiver.cpu_wait); }

  Path path;
  // Among the sizes and rates. Each size of an automatic sweep has room for the longest sweep, so that a number means
  // the same size and role on every path.
  uint16_t step = 0;
  uint32_t batch = 0;  // Into Cells::batches.
  uint32_t note = 0;   // Into Cells::notes: why it failed, or the limit that it missed.
  uint16_t flags = 0;  // A bit for each of the engine's.
  CellStatus status = CellStatus::kOk;
  // Near a sweep's knee, sound pairs differ widely; and each pair's automatic sweep has rates of its own.
  bool compare_bandwidth : 1 = true;
  bool compare_latency : 1 = true;
  bool is_peak : 1 = false;      // Of an automatic sweep.
  bool had_outage : 1 = false;   // The path went silent, and recovered before the timeout.
  bool resent_many : 1 = false;  // At least kFewestSigns packets.
  // Packets were resent although no queue can have been overfilled by our own load.
  bool lost_without_overload : 1 = false;
  bool loss_is_unproven : 1 = false;      // See LimitCheck.
  bool is_read : 1 = false;               // The data flows against the path.
  std::array<uint8_t, 4> tail_percent{};  // By Cause; all 0 if there is no tail.
  uint32_t size = 0;
  float target_ops_per_s = kUnmeasured;
  float bytes_per_s = kUnmeasured;
  float p50 = kUnmeasured;
  float p99 = kUnmeasured;
  float resent = kUnmeasured;  // The share of the packets that were sent again.
  EndSigns sender;
  EndSigns receiver;
};

static_assert(kFlags.size() <= 8 * sizeof(Cell::flags));

// Each text once. Number 0 is the empty one.
class Notes {
 public:
  uint32_t number_of(const std::string& text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(text);
    return entry->second;
  }
  const std::string& operator[](uint32_t number) const { return texts_[number]; }

 private:
  std::vector<std::string> texts_ = {""};
  std::map<std::string, uint32_t> numbers_ = {{"", 0}};
};

enum class Purpose : uint8_t {
  kScan,
  kRetest,     // It replaces the path's earlier measurements.
  kReference,  // It only serves to judge others.
};

struct BatchRecord {
  size_t first_cell = 0;
  size_t round = 0;  // From 1. Each pass of retests is a further one.
  Purpose purpose = Purpose::kScan;
  bool together = false;
};

// In the order of measuring. The steps of a path follow each other.
struct Cells {
  Purpose purpose_of(const Cell& cell) const { return batches[cell.batch].purpose; }
  // Whether it was measured after the scan, for either purpose.
  bool is_retest(const Cell& cell) const { return purpose_of(cell) != Purpose::kScan; }
  size_t end_of(size_t batch) const { return batch + 1 < batches.size() ? batches[batch + 1].first_cell : all.size(); }
  // Batches that measure the paths of those earlier ones again, in the same company.
  std::vector<Batch> repeat_of(const std::set<uint32_t>& earlier) const;

  std::deque<Cell> all;
  std::vector<BatchRecord> batches;
  Notes notes;
};

}  // namespace rackgauge::mesh
