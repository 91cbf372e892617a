// The result of `mesh`. docs/mesh.md describes its keys.
#pragma once

#include <set>

#include "base/port_state.h"
#include "base/units.h"
#include "result/bench/numa.h"
#include "result/bench/step.h"
#include "result/envelope.h"
#include "result/judgement.h"

namespace rackgauge::mesh {

using Rank = uint16_t;

// A figure that was not measured. The JSON has null for it.
inline constexpr float kUnmeasured = std::numeric_limits<float>::quiet_NaN();
// The time that stands for a percentile which is a lost datagram. It ranks above any that is measured, on every path.
inline constexpr float kLostTime = 3600e9F;

// A percentile of a path's times, as people read it.
inline std::string percentile_text(double ns) { return ns >= kLostTime ? "lost" : format_time(ns); }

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
  double bandwidth_ratio = 0;
  double bandwidth_floor = 0;
  double latency_ratio = 0;
  Nanos latency_floor = 0;
  double tail_ratio = 0;
  Nanos tail_floor = 0;
  RACKGAUGE_FIELDS(bandwidth_ratio, keyed("bandwidth_floor_bytes_per_s", bandwidth_floor), latency_ratio,
                   keyed("latency_floor_ns", latency_floor), tail_ratio, keyed("tail_floor_ns", tail_floor))
};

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

enum class Side { kUnknown, kHost, kNetwork };

inline constexpr auto kSides =
    std::to_array<Named<Side>>({{"unknown", Side::kUnknown}, {"host", Side::kHost}, {"network", Side::kNetwork}});
constexpr const auto& names_of(Side) { return kSides; }

// What is wrong with a suspect. Its name is the code of the finding.
enum class Defect : uint8_t {
  kRailDown,
  kLostRank,
  kUnreachable,
  kFlapping,
  kFailed,
  kPortRate,
  kLoss,
  kBusyHost,
  kMissedLimit,
  kLowBandwidth,
  kHighLatency,
};

inline constexpr auto kDefects = std::to_array<Named<Defect>>({{"rail-down", Defect::kRailDown},
                                                               {"run-failed", Defect::kLostRank},
                                                               {"unreachable", Defect::kUnreachable},
                                                               {"flapping", Defect::kFlapping},
                                                               {"pair-failed", Defect::kFailed},
                                                               {"port-rate", Defect::kPortRate},
                                                               {"loss", Defect::kLoss},
                                                               {"busy-host", Defect::kBusyHost},
                                                               {"limit-missed", Defect::kMissedLimit},
                                                               {"low-bandwidth", Defect::kLowBandwidth},
                                                               {"high-latency", Defect::kHighLatency}});
constexpr const auto& names_of(Defect) { return kDefects; }

// A node or link that fell short.
struct Suspect {
  bool is_node() const { return ranks.size() == 1; }

  std::string kind;                  // "node" or "link".
  std::vector<Rank> ranks;           // One for a node; two, in rising order, for a link.
  std::vector<std::string> hosts;    // Of those ranks.
  std::vector<std::string> devices;  // A node's on each bad rail; a link's at each end.
  std::string reason;
  Side side = Side::kUnknown;
  std::string evidence;         // For that side.
  bool partial = false;         // A node that is sound with other partners, or when it has no competition.
  std::set<Rank> bad_partners;  // Of a partial one.
  Defect defect = Defect::kLowBandwidth;
  uint8_t rail = 0;  // The first, if it is bad on several.
  RACKGAUGE_FIELDS(kind, keyed("code", defect), ranks, hosts, devices, reason, side, evidence, partial,
                   not_stored(bad_partners), not_stored(rail))
};

struct PortFacts {
  std::string device;
  std::string address;
  uint64_t mtu = 0;
  uint64_t link_bits_per_s = 0;
  std::string firmware;
  RACKGAUGE_FIELDS(or_null(device), or_null(address), or_null(mtu), or_null(link_bits_per_s), or_null(firmware))
};

struct RankFacts {
  std::optional<Rank> rank;
  std::string host;
  std::string cpu;
  std::string kernel;
  PortFacts port;  // On the first rail.
  RACKGAUGE_FIELDS(rank, host, or_null(cpu), kernel, flattened(port))
};

struct RailPort {
  PortFacts facts;  // Empty unless it is up.
  std::optional<PortState> state;
  std::optional<EndNuma> numa;  // Over all of its paths. None if no path connected.
  RACKGAUGE_FIELDS(flattened(facts), state, numa)
};

struct TestedRail {
  std::string device;
  std::vector<RailPort> ports;  // By rank.
  RACKGAUGE_FIELDS(or_null(device), ports)
};

// A rail that exists, and is not tested.
struct SkippedRail {
  enum class Reason {
    kNotChosen,     // --device names others.
    kUnconfigured,  // No host has set it up: a spare port.
    kOneHost,       // It joins no two hosts.
    kFewHosts,      // Either only a few hosts are meant to have it, or the rest have lost it.
    kSlower,        // Than the tested rails, on every host: a management or storage network.
  };

  std::string name;
  std::optional<Reason> reason;
  std::vector<Rank> ranks;  // Those that have set it up.
  std::vector<std::string> hosts;
  uint64_t link_bits_per_s = 0;  // Of the fastest port of a slower rail.
  RACKGAUGE_FIELDS(keyed("device", name), reason, ranks, hosts, if_set(link_bits_per_s))
};

inline constexpr auto kSkipReasons =
    std::to_array<Named<SkippedRail::Reason>>({{"not-chosen", SkippedRail::Reason::kNotChosen},
                                               {"unconfigured", SkippedRail::Reason::kUnconfigured},
                                               {"one-host", SkippedRail::Reason::kOneHost},
                                               {"few-hosts", SkippedRail::Reason::kFewHosts},
                                               {"slower", SkippedRail::Reason::kSlower}});
constexpr const auto& names_of(SkippedRail::Reason) { return kSkipReasons; }

// A fact in which some ranks differ from most.
struct Difference {
  std::string fact;
  std::string device;  // Empty for a fact of the host.
  std::string value;
  std::string usual;
  std::vector<Rank> ranks;
  std::vector<std::string> hosts;
  RACKGAUGE_FIELDS(fact, or_null(device), value, usual, ranks, hosts)
};

enum class PathStatus : uint8_t { kOk, kUnreachable, kTimeout, kFailed };

inline constexpr auto kPathStatuses = std::to_array<Named<PathStatus>>({{"ok", PathStatus::kOk},
                                                                        {"unreachable", PathStatus::kUnreachable},
                                                                        {"timeout", PathStatus::kTimeout},
                                                                        {"failed", PathStatus::kFailed}});
constexpr const auto& names_of(PathStatus) { return kPathStatuses; }

struct Performance {
  double bytes_per_s = kUnmeasured;
  double p50_ns = kUnmeasured;
  double p99_ns = kUnmeasured;
  RACKGAUGE_FIELDS(bytes_per_s, p50_ns, p99_ns)
};

// One step on one path, as the JSON, the journal and the views have it. A job keeps millions of measurements, and does
// so in the smaller mesh::PathResult, from which these rows are made one at a time.
struct PathRow {
  struct Endpoint {
    double cpu_wait_share = kUnmeasured;
    double retransmits = kUnmeasured;
    double drops = kUnmeasured;
    double congestion = kUnmeasured;
    RACKGAUGE_FIELDS(cpu_wait_share, retransmits, drops, congestion)
  };
  struct TailShares {
    double client = 0;
    double server = 0;
    double link = 0;
    double load = 0;
    RACKGAUGE_FIELDS(client, server, link, load)
  };

  bool ok() const { return status == PathStatus::kOk; }

  Rank from = 0;
  Rank to = 0;
  std::string device;
  PathStatus status = PathStatus::kOk;
  Performance figures;
  double resent_share = kUnmeasured;
  bool outage = false;
  bool retest = false;
  uint64_t round = 0;  // From 1.
  unsigned step = 0;   // From 1.
  bool peak = false;
  uint64_t size_bytes = 0;
  double target_ops_per_s = kUnmeasured;
  std::string reason;
  std::vector<Flag> flags;
  std::optional<TailShares> tail;
  Endpoint sender;
  Endpoint receiver;
  RACKGAUGE_FIELDS(from, to, or_null(device), status, flattened(figures), resent_share, outage, retest, round, step,
                   peak, or_null(size_bytes), target_ops_per_s, or_null(reason), flags, tail, sender, receiver)
};

// The figures that the paths of one rail and step are compared with.
struct FleetFigures {
  std::string device;
  unsigned step = 0;
  bool local = false;  // Of the paths within one host.
  uint64_t pairs = 0;
  uint64_t size_bytes = 0;
  double target_ops_per_s = kUnmeasured;
  Performance usual;  // What the best sixth of the paths reach.
  Performance worst;  // In the scan.
  RACKGAUGE_FIELDS(or_null(device), step, local, pairs, flattened(usual), or_null(size_bytes), target_ops_per_s, worst)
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

// "a, b and c", with "and 5 more" beyond the eighth.
std::string short_list(size_t count, const std::function<std::string(size_t)>& name_at);

// How the verdicts and the views name ranks and suspects.
class RankNames {
 public:
  // `hosts` is by rank.
  explicit RankNames(std::vector<std::string> hosts = {});

  // "node317"; "node317 (rank 5)" if that host has several ranks; "rank 5" if the host is not known.
  std::string operator[](Rank rank) const;
  // "node5 [eth0, eth1]" or "node2 [eth0] - node6 [eth0]".
  std::string with_devices(const Suspect& suspect) const;

  std::string list(std::span<const Rank> ranks) const;
  std::string list(std::span<const Suspect* const> suspects) const;

 private:
  std::vector<std::string> names_;
};

// The suspect's reason, and the side that the evidence points to.
std::string reason_and_evidence(const Suspect& suspect);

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
  uint64_t not_retested = 0;
  mesh::PlanSummary plan;
  std::optional<uint64_t> finished_rounds;
  std::optional<Nanos> elapsed;
  std::optional<mesh::Overview> overview;
  std::vector<mesh::FleetFigures> fleet;
  std::vector<mesh::RankFacts> ranks;
  std::vector<mesh::TestedRail> rails;
  std::vector<mesh::SkippedRail> skipped_rails;
  std::vector<mesh::Difference> differences;
  Rows<mesh::SenderGroup> groups;
  Rows<mesh::PathRow> pairs;         // Each path and step once, as it was last measured.
  Rows<mesh::PathRow> earlier;       // What retests replaced.
  Rows<mesh::PathRow> references;    // What served only to judge others.
  Rows<mesh::PathRow> measurements;  // All three, in the order of measuring if that is known.
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<Judgement>(*this), waiting_for, verdict, suspects, unstable,
                   not_retested, plan, finished_rounds, in_seconds(elapsed), overview, fleet, ranks, rails,
                   skipped_rails, differences, groups, pairs, earlier, references, not_stored(measurements))
};

// Draws `overview` from the rows, the suspects and the findings.
void analyse(MeshResult& result);

// For a result that was just read. It adds what an earlier release or another program did not store.
void complete_saved(MeshResult& result);

}  // namespace rackgauge
