// The result of `mesh`. docs/reference/mesh.md describes its keys.
#pragma once

#include "result/envelope.h"
#include "result/mesh/inventory.h"
#include "result/mesh/names.h"

namespace rackgauge::mesh {

enum class Pattern { kPairs, kManyToOne, kBisection };

inline constexpr auto kPatterns = std::to_array<Named<Pattern>>(
    {{"pairs", Pattern::kPairs}, {"many-to-one", Pattern::kManyToOne}, {"bisection", Pattern::kBisection}});
constexpr const auto& names_of(Pattern) { return kPatterns; }

// Where a path's latency comes from: the load itself, or small echoes over a connection of their own.
enum class Probe { kNone, kBefore, kBeside };

inline constexpr auto kProbes =
    std::to_array<Named<Probe>>({{"none", Probe::kNone}, {"before", Probe::kBefore}, {"beside", Probe::kBeside}});
constexpr const auto& names_of(Probe) { return kProbes; }

// A figure is an outlier if it is off by both the ratio and the floor. A ratio of 0 turns its test off.
struct Tolerance {
  // Where a path begins to fall short of the `usual` figure. NaN if that was not measured, or the test is off.
  double least_bandwidth(double usual) const;
  // The same for a path between two hosts, which must also reach its rail's `line` rate if --expect gave that.
  double least_bandwidth(double usual, const std::optional<LineRate>& line) const;
  double most_p50(double usual) const;
  double most_p99(double usual) const;

  double bandwidth_ratio = 0;
  double bandwidth_floor = 0;
  double latency_ratio = 0;
  Nanos latency_floor = 0;
  double tail_ratio = 0;
  Nanos tail_floor = 0;
  RACKGAUGE_FIELDS(bandwidth_ratio, keyed("bandwidth_floor_bytes_per_s", bandwidth_floor), latency_ratio,
                   keyed("latency_floor_ns", latency_floor), tail_ratio, keyed("tail_floor_ns", tail_floor))
};

// The default, unless ranks share CPUs. It also serves for a file that stores none.
inline constexpr Tolerance kPlainTolerance{0.8, 10'240, 2, 3 * kMicrosecond, 10, kMillisecond};
// A share of resent packets is an outlier if it is off by both of these.
inline constexpr double kLossRatio = 10;
inline constexpr double kLossFloor = 0.001;

struct PlanSummary {
  std::optional<Pattern> pattern;
  std::optional<uint64_t> rounds;  // Of the scan, on all rails together.
  std::optional<uint64_t> parallel;
  std::optional<unsigned> retests;
  std::string transport;
  std::string op;
  std::vector<uint64_t> sizes_bytes;
  std::optional<unsigned> threads;
  std::optional<unsigned> depth;
  std::optional<Probe> probe;
  std::optional<Tolerance> tolerance;
  RACKGAUGE_FIELDS(pattern, rounds, parallel, retests, transport, op, sizes_bytes, threads, depth, probe,
                   flattened(tolerance))
};

// The figures that the paths of one rail and step are compared with.
struct FleetFigures {
  std::string device;
  unsigned step = 0;
  bool local = false;  // Of the paths within one host.
  uint64_t pairs = 0;
  uint64_t size_bytes = 0;
  double target_ops_per_s = kUnmeasured;
  Performance usual;                     // What the best sixth of the paths reach.
  double resent_share = kUnmeasured;     // The same of these two. The second is of the payload that the rail's line
  double line_rate_share = kUnmeasured;  // rate can carry.
  Performance worst;                     // In the scan.
  RACKGAUGE_FIELDS(or_null(device), step, local, pairs, flattened(usual), resent_share, line_rate_share,
                   or_null(size_bytes), target_ops_per_s, worst)
};

// One load on one rail.
struct RailStep {
  std::string device;
  unsigned step = 0;
  bool peak = false;
  uint64_t size_bytes = 0;
  double target_ops_per_s = kUnmeasured;
  RACKGAUGE_FIELDS(or_null(device), step, peak, or_null(size_bytes), target_ops_per_s)
};

struct SenderShare {
  Rank from = 0;
  Rank to = 0;
  double share = kUnmeasured;
  RACKGAUGE_FIELDS(from, to, share)
};

// Paths that contended in one step of the scan.
struct SenderGroup {
  // The senders with the least and the most. There must be one. A sender that failed had nothing.
  std::pair<SenderShare, SenderShare> extremes() const;

  uint64_t round = 0;
  unsigned step = 0;
  std::string device;
  double bytes_per_s = kUnmeasured;
  double fairness = kUnmeasured;  // Jain's index: 1 if all have the same, 1/n if one has everything.
  std::vector<SenderShare> senders;
  RACKGAUGE_FIELDS(round, step, or_null(device), bytes_per_s, fairness, senders)
};

// The worst of the groups.
struct Contention {
  double bytes_per_s = kUnmeasured;  // Of the slowest group of the last step,
  uint64_t senders = 0;              // which had so many senders.
  double fairness = kUnmeasured;     // Of the least fair group,
  SenderShare least;                 // whose shares had this range.
  SenderShare most;
  RACKGAUGE_FIELDS(bytes_per_s, senders, fairness, least, most)
};

// What analyse() concludes from the rows.
struct Overview {
  uint64_t measurements = 0;
  uint64_t retests = 0;
  uint64_t failed = 0;
  bool simulated = false;
  std::vector<RailStep> steps;  // The most telling first: that one is the focus.
  std::optional<Contention> contention;
  RACKGAUGE_FIELDS(measurements, retests, failed, simulated, steps, contention)
};

}  // namespace rackgauge::mesh

namespace rackgauge {

struct MeshResult : Envelope, Judgement {
  static constexpr std::string_view kName = "mesh";

  // Null if the step's paths were not compared. Where there are both, those between hosts are preferred.
  const mesh::FleetFigures* fleet_figures(const mesh::RailStep& step) const;
  // By rank.
  std::vector<std::string> host_names() const;

  std::vector<mesh::Rank> waiting_for;
  std::string verdict;
  std::vector<mesh::Suspect> suspects;
  std::vector<mesh::Suspect> unstable;
  std::vector<mesh::Oversubscription> oversubscription;
  std::vector<std::string> drain;  // The hosts to take out of service.
  uint64_t not_retested = 0;
  std::optional<int64_t> start_unix_ns;
  mesh::PlanSummary plan;
  std::optional<uint64_t> finished_rounds;
  std::optional<Nanos> elapsed;
  std::optional<mesh::Overview> overview;
  std::vector<mesh::FleetFigures> fleet;
  std::vector<mesh::RankFacts> ranks;
  std::vector<mesh::TestedRail> rails;
  std::vector<mesh::SkippedRail> skipped_rails;
  std::vector<mesh::Switch> switches;  // Those that list hosts come first.
  std::vector<mesh::Difference> differences;
  Rows<mesh::SenderGroup> groups;
  Rows<mesh::PathRow> pairs;         // Each path and step once, as it was last measured.
  Rows<mesh::PathRow> earlier;       // What retests replaced.
  Rows<mesh::PathRow> references;    // What served only to judge others.
  Rows<mesh::PathRow> measurements;  // All three, in the order of measuring if that is known.
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<Judgement>(*this), waiting_for, verdict, suspects, unstable,
                   oversubscription, drain, not_retested, start_unix_ns, plan, finished_rounds, in_seconds(elapsed),
                   overview, fleet, ranks, rails, skipped_rails, switches, differences, groups, pairs, earlier,
                   references, not_stored(measurements))
};

namespace mesh {

// Ranks that belong together.
struct RankGroup {
  std::string name;  // A switch's, or a letter. Empty for the ranks that are in no group.
  std::vector<Rank> ranks;
};

// A suspect that names no rail is on every one.
bool is_on_rail(const Suspect& suspect, std::string_view device);

// Each rank once, in the order in which a matrix of that rail shows its faults as blocks: by the groups of its cuts, or
// else by the switches of the map.
std::vector<RankGroup> rank_groups(const MeshResult& result, std::string_view device);

}  // namespace mesh

// Draws `overview` from the rows, the suspects and the findings.
void analyse(MeshResult& result);

// For a result that was just read. It adds what an earlier release or another program did not store.
void complete_saved(MeshResult& result);

class SavedFile;

// Gives the result that a scan's JSON or journal holds. A journal has to be judged, which only the layer of the scan
// can do, so the commands pass mesh::read_scan to the views and to `compare`.
using ScanReader = MeshResult (*)(const SavedFile& file);

}  // namespace rackgauge
