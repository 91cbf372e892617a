// What was measured on one path. Rank 0 keeps millions of these, so they are small and flat.
#pragma once

#include "mesh/path_culprits.h"
#include "mesh/schedule.h"
#include "result/mesh/journal.h"

namespace rackgauge::mesh {

inline constexpr uint64_t kMaxResults = 100'000'000;
// Fewer retransmissions or drops than this may be the control connection's, or other traffic's.
inline constexpr float kFewestEvents = 5;

// The counters of one end that tell a host's trouble from the network's.
struct EndpointCounters {
  float cpu_wait = kUnmeasured;  // The share of the window in which its workers were kept from their CPUs.
  float retransmits = kUnmeasured;
  float drops = kUnmeasured;
  float congestion = kUnmeasured;  // Notifications and marked packets.
  RACKGAUGE_FIELDS(cpu_wait, retransmits, drops, congestion)
};

// Eight facts of a measurement, in one byte.
struct PathTraits {
  // Whether the figure is held against the baseline. Near a sweep's knee healthy pairs differ widely, and each pair's
  // automatic sweep has rates of its own.
  bool compare_bandwidth : 1 = true;
  bool compare_latency : 1 = true;
  bool is_peak : 1 = false;      // Of an automatic sweep.
  bool had_outage : 1 = false;   // The path went silent, and recovered before the timeout.
  bool resent_many : 1 = false;  // At least kFewestEvents packets.
  // Packets were resent although no queue can have been overfilled by our own load.
  bool lost_without_overload : 1 = false;
  bool loss_is_unproven : 1 = false;  // See LimitCheck.
  bool is_read : 1 = false;           // The data flows against the path.
};

// Those that a PathRow lacks, for the journal and back.
std::vector<JournalTrait> traits_of(const PathTraits& result);
void set_traits(std::span<const JournalTrait> traits, PathTraits& result);

struct PathResult : PathTraits {
  bool ok() const { return status == PathStatus::kOk; }
  bool has(Flag flag) const { return (flags >> static_cast<unsigned>(flag) & 1U) != 0; }
  bool was_cut_off() const {
    return had_outage || status == PathStatus::kUnreachable || status == PathStatus::kTimeout;
  }
  // The larger of the two ends' shares.
  float cpu_wait() const { return std::fmax(sender.cpu_wait, receiver.cpu_wait); }

  PathStatus status = PathStatus::kOk;
  Path path;
  // The step's number among the sizes and rates. Each size of an automatic sweep has room for the longest sweep, so
  // that a number means the same size and role on every path.
  uint16_t step = 0;
  uint16_t flags = 0;                     // A bit for each Flag of the step.
  uint16_t path_mtu = 0;                  // Set only if larger packets were seen to vanish.
  uint32_t batch = 0;                     // Into ResultLog::batches.
  uint32_t note = 0;                      // Into ResultLog::notes: why it failed, or the limit that it missed.
  uint32_t culprits = 0;                  // Into ResultLog::culprits.
  std::array<uint8_t, 4> tail_percent{};  // By Cause; all 0 if there is no tail.
  uint32_t size = 0;
  float target_ops_per_s = kUnmeasured;
  float bytes_per_s = kUnmeasured;
  float p50 = kUnmeasured;
  float p99 = kUnmeasured;
  float resent = kUnmeasured;  // The share of the packets that were sent again, or of the datagrams that were lost.
  EndpointCounters sender;
  EndpointCounters receiver;
  // What a sender reports. Rank 0 sets `batch`, `note` and `culprits`.
  RACKGAUGE_FIELDS(keyed("traits", static_cast<PathTraits&>(*this)), status, path, step, flags, if_set(path_mtu),
                   not_stored(batch), not_stored(note), not_stored(culprits), tail_percent, size, target_ops_per_s,
                   bytes_per_s, p50, p99, resent, sender, receiver)
};

static_assert(sizeof(PathResult) == 88, "docs/reference/mesh.md gives rank 0's memory");
static_assert(kFlags.size() <= 8 * sizeof(PathResult::flags));

// Interned strings, so that a result holds only a number. Number 0 is the empty string.
class NoteTable {
 public:
  uint32_t intern(const std::string& text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(text);
    return entry->second;
  }
  const std::string& operator[](uint32_t number) const { return texts_[number]; }

 private:
  std::vector<std::string> texts_ = {""};
  std::map<std::string, uint32_t> numbers_ = {{"", 0}};
};

struct BatchRecord {
  size_t first_result = 0;
  size_t round = 0;  // From 1. Each pass of retests is a further one. The trials of threads have 0.
  Purpose purpose = Purpose::kScan;
  bool together = false;
};

// Every result, in the order of measuring. The steps of a path follow each other.
struct ResultLog {
  Purpose purpose(const PathResult& result) const { return batches[result.batch].purpose; }
  // Whether it is no part of the scan itself.
  bool is_retest(const PathResult& result) const { return purpose(result) != Purpose::kScan; }
  size_t batch_end(size_t batch) const {
    return batch + 1 < batches.size() ? batches[batch + 1].first_result : all.size();
  }
  // Batches that measure the paths of those earlier ones again, each beside the same other paths.
  std::vector<Batch> repeats(const std::set<uint32_t>& earlier) const;

  std::deque<PathResult> all;
  std::vector<BatchRecord> batches;
  NoteTable notes;
  CulpritTable culprits;
};

}  // namespace rackgauge::mesh
