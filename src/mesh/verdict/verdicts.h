// Suspects: how they are found, described and merged. docs/reference/mesh.md has the rules.
#pragma once

#include "mesh/verdict/outlier_detector.h"

namespace rackgauge::mesh {

// The rail's name, if it has one.
std::vector<std::string> devices_of_rail(const Fleet& fleet, size_t rail);

// A node or a link, with the devices of its ranks on that rail.
Suspect suspect_on_rail(const Fleet& fleet, std::vector<Rank> ranks, size_t rail, Defect defect);

// What is wrong with a suspect, in words, and on which side it lies.
class Diagnosis {
 public:
  Diagnosis(const Fleet& fleet, const ResultLog& results, const OutlierDetector& detector)
      : fleet_(fleet), results_(results), detector_(detector) {}

  // `faulty` are its results that fell short, on one rail; `extent` says how often that was.
  Suspect describe(SuspectKind kind, std::vector<Rank> ranks, std::vector<const PathResult*> faulty,
                   const std::string& extent) const;

 private:
  std::string symptom_words(const PathResult& result) const;
  std::string direction_words(const Suspect& suspect, std::span<const PathResult* const> faulty) const;
  void choose_side(Suspect& suspect, std::span<const PathResult* const> faulty, const PathResult& typical) const;

  const Fleet& fleet_;
  const ResultLog& results_;
  const OutlierDetector& detector_;
};

// A rail whose pairs agree with each other, and all carry far less than its ports' rate, than they were offered, or
// than those of other rails.
struct SlowRail {
  enum class Reason {
    kLasting,
    kOnlyInScan,   // A pair by itself was fast enough.
    kHostsBusy,    // The hosts waited for CPUs, so the links were not put to the test.
    kFewCpus,      // The hosts have too few CPUs to put the links to the test.
    kBelowOthers,  // It is slower than another rail whose ports have the same rate.
    kSaturated,    // The ports' rate proves no fault, but the load that was asked for was not carried.
  };

  uint8_t rail = 0;
  Reason reason = Reason::kLasting;
  double bytes_per_s = 0;
  uint64_t line_bits_per_s = 0;
  double offered_bytes_per_s = 0;
  uint8_t faster_rail = 0;
  double its_bytes_per_s = 0;
};

// Ranks that fell short too often for a pass, but not in their retests.
struct Recovered {
  std::vector<Rank> ranks;
  bool lasted = false;  // Some still fell short in the rounds between the scan and the retests.
};

// What a scan and its retests found.
struct Verdicts {
  // Makes `suspects` from `by_rail`, and gives `unstable` one entry for each node.
  void merge_rails();

  std::vector<Suspect> by_rail;   // Each is of one rail.
  std::vector<Suspect> suspects;  // The widest first. Each node is there once, with every device on which it is bad.
  std::vector<Suspect> unstable;  // Fell short in the scan, but not again.
  std::map<uint8_t, Recovered> recovered;  // By rail.
  std::vector<SlowRail> slow_rails;
  std::vector<Oversubscription> oversubscription;
  size_t not_retested = 0;  // Paths that fell short, beyond what one rank's retests have room for.
};

// Puts the widest suspects first, and merges a node's entries into one that has each device. With `by_defect`, only
// entries that have the same defect are merged.
std::vector<Suspect> merged(std::vector<Suspect> list, bool by_defect);

// The results of one pass, by path and step.
using RetestPass = std::map<std::pair<Path, uint16_t>, const PathResult*>;

// Null unless that step of the path was measured.
const PathResult* result_if_ok(const RetestPass& pass, const Path& path, uint16_t step);

// How the verdicts get further measurements.
struct Retests {
  // Calls `run`, which adds to `results`.
  RetestPass measure(const ResultLog& results, std::span<const Batch> batches, Purpose purpose) const;
  // How many passes must show a fault. On shared CPUs, outliers are too common for a majority to prove anything.
  size_t passes_needed(const Fleet& fleet) const { return fleet.shares_cpus() ? passes : passes / 2 + 1; }

  unsigned passes = 0;  // 0 if the run has ended, and nothing can be measured.
  size_t parallel = kMaxRanks;
  // Measures one pass, adding to the results.
  std::function<void(std::span<const Batch>, Purpose)> run;
};

// Names the causes of the scan's outliers, by retests, and adds to `verdicts` as it goes. It must hold only nodes so
// far, and they take no part on their rails.
void localize_faults(const Fleet& fleet, const ResultLog& results, const OutlierDetector& detector,
                     const Retests& retests, Verdicts& verdicts);

// Replaces the nodes of a whole rail or switch by that, and links that crowd onto one uplink by a cut.
void blame_common_causes(const Fleet& fleet, Verdicts& verdicts);

// The rest name the ports that are down, and the nodes and links that were cut off at any time. Unlike an outlier, an
// outage need not happen twice to be a fault, so nothing here is retested.

// "node2 has no interface eth1 that is up (no link)".
std::string why_down(const Fleet& fleet, Rank rank, const Port& port);

Suspect lost_rank_suspect(Rank rank, size_t rail, std::string reason);

// The ports that were down when the job started, and the ranks that a resumed job lacks.
void blame_down_ports(const Fleet& fleet, Verdicts& verdicts);

// The ports that have lost their link since. `now` is a new inventory of each rank.
void blame_changed_ports(const Fleet& fleet, std::span<const Node> now, Verdicts& verdicts);

// Accounts for every measurement that was cut off or failed, in the scan or after it. A suspect that was unreachable
// and came back becomes a flapping one, and what no suspect explains gets a suspect of its own.
void blame_outages(const Fleet& fleet, const ResultLog& results, Verdicts& verdicts);

}  // namespace rackgauge::mesh
