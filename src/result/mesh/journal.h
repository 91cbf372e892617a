// The journal of `mesh` has a JSON object on each line: a JournalStart; for each batch a JournalBatch, followed by a
// JournalRow for each measurement; and, if the run came to it, a JournalEnd. Several runs may have appended to one
// file.
#pragma once

#include <map>

#include "result/mesh/result.h"

namespace rackgauge::mesh {

enum class Purpose : uint8_t {
  kScan,
  kRetest,     // It replaces the path's earlier measurements.
  kReference,  // It only serves to judge others.
};

inline constexpr auto kPurposes = std::to_array<Named<Purpose>>(
    {{"scan", Purpose::kScan}, {"retest", Purpose::kRetest}, {"reference", Purpose::kReference}});
constexpr const auto& names_of(Purpose) { return kPurposes; }

// What the verdicts need to know of a measurement, beyond its PathRow. mesh::PathTraits explains them.
enum class JournalTrait { kNotCompared, kLatencyNotCompared, kResentMany, kLostWithoutOverload, kLossUnproven, kRead };

inline constexpr auto kJournalTraits =
    std::to_array<Named<JournalTrait>>({{"not-compared", JournalTrait::kNotCompared},
                                        {"latency-not-compared", JournalTrait::kLatencyNotCompared},
                                        {"resent-many", JournalTrait::kResentMany},
                                        {"lost-without-overload", JournalTrait::kLostWithoutOverload},
                                        {"loss-unproven", JournalTrait::kLossUnproven},
                                        {"read", JournalTrait::kRead}});
constexpr const auto& names_of(JournalTrait) { return kJournalTraits; }

struct JournalStart {
  static constexpr std::string_view kName = "mesh-journal";

  std::string schema = schema_of(kName);
  int64_t start_unix_ns = 0;
  std::vector<std::string> command;
  std::vector<std::string> hosts;                           // By rank. Release 0.1 wrote nothing after these.
  std::vector<Rank> kernels;                                // By rank: the lowest rank that shares its CPUs,
  std::vector<Rank> stacks;                                 // and its network stack.
  std::vector<Rank> absent;                                 // From a job that resumed a scan, in rising order.
  std::optional<std::map<std::string, std::string>> flags;  // Those given that decide what is measured.
  std::optional<MeshResult> scan;                           // Its plan, hosts, rails and switches.
  RACKGAUGE_FIELDS(schema, start_unix_ns, command, hosts, kernels, stacks, if_set(absent), keyed("options", flags),
                   scan)
};

struct JournalBatch {
  uint64_t round = 0;
  std::vector<std::vector<Rank>> measuring;  // The sender and receiver of each path.
  Purpose purpose = Purpose::kScan;
  bool together = false;
  uint64_t finished_rounds = 0;
  std::vector<unsigned> threads;  // By rail.
  RACKGAUGE_FIELDS(round, measuring, purpose, together, finished_rounds, threads)
};

struct JournalRow {
  PathRow row;
  std::vector<JournalTrait> traits;
  RACKGAUGE_FIELDS(flattened(row), traits)
};

struct JournalEnd {
  MeshResult ended;  // Without its rows.
  RACKGAUGE_FIELDS(ended)
};

// A line of any kind.
struct JournalLine {
  static constexpr std::string_view kName = JournalStart::kName;

  std::optional<JournalStart> start;
  PathRow row;
  std::optional<std::vector<JournalTrait>> traits;
  std::optional<std::vector<std::vector<Rank>>> measuring;  // A batch's `round` is read into `row`.
  std::optional<Purpose> purpose;
  bool together = false;
  std::optional<uint64_t> finished_rounds;
  std::vector<unsigned> threads;
  std::optional<MeshResult> ended;
  RACKGAUGE_FIELDS(flattened(start), flattened(row), traits, measuring, purpose, together, finished_rounds, threads,
                   ended)
};

}  // namespace rackgauge::mesh
