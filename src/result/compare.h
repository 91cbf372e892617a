// The result of `compare`. docs/reference/compare.md describes the keys.
#pragma once

#include "base/metric_traits.h"
#include "result/envelope.h"
#include "result/judgement.h"

namespace rackgauge::compare {

// What a group of figures is about. The two sides' groups are matched by this.
struct Subject {
  enum Type {
    kStep,
    kKnee,
    kSlo,
    kCommand,
    kCounts,
    kMetrics,
    kFromClient,
    kFromServer,
    kPath,
    kKernel,
    // Of scans.
    kFleet,
    kOversubscription,
    kCut,
    kSwitch,
    kNode,
    kLink
  };

  auto operator<=>(const Subject&) const = default;
  bool is_paced_step() const { return type == kStep && rate; }
  bool is_of_scans() const { return type >= kFleet; }
  // "64 B, 2 threads, 100k/s", "gemm, 32x32x1 groups", or "node5 receives, eth0, 64 KiB".
  std::string label() const;
  // Of a scan: "eth0, 64 KiB, 1.00k/s", less what is not known.
  std::string load_label() const;

  Type type = kStep;
  uint64_t size = 0;
  uint64_t threads = 0;
  std::optional<double> rate;
  std::string limit;
  std::string device;              // A scan's rail.
  std::vector<std::string> hosts;  // A link's sender comes first.
  std::string direction;           // Of a node: "sends" or "receives".
  std::string kernel;              // Of a GPU capture.
  std::vector<uint32_t> groups;    // The kernel's thread groups in x, y and z, if they are known.
  RACKGAUGE_FIELDS(keyed("of", type), keyed("size_bytes", if_set(size)), if_set(threads),
                   keyed("target_ops_per_s", rate), if_set(limit), if_set(device), if_set(hosts), if_set(direction),
                   if_set(kernel), if_set(groups))
};

inline constexpr auto kSubjectTypes =
    std::to_array<Named<Subject::Type>>({{"step", Subject::kStep},
                                         {"knee", Subject::kKnee},
                                         {"slo", Subject::kSlo},
                                         {"command", Subject::kCommand},
                                         {"counts", Subject::kCounts},
                                         {"metrics", Subject::kMetrics},
                                         {"client to server", Subject::kFromClient},
                                         {"server to client", Subject::kFromServer},
                                         {"path", Subject::kPath},
                                         {"kernel", Subject::kKernel},
                                         {"fleet", Subject::kFleet},
                                         {"oversubscription", Subject::kOversubscription},
                                         {"cut", Subject::kCut},
                                         {"switch", Subject::kSwitch},
                                         {"node", Subject::kNode},
                                         {"link", Subject::kLink}});
constexpr const auto& names_of(Subject::Type) { return kSubjectTypes; }

enum class Verdict { kSame, kBetter, kRegression, kUnsure, kNotJudged };

inline constexpr auto kVerdicts = std::to_array<Named<Verdict>>({{"same", Verdict::kSame},
                                                                 {"better", Verdict::kBetter},
                                                                 {"regression", Verdict::kRegression},
                                                                 {"unsure", Verdict::kUnsure},
                                                                 {"not judged", Verdict::kNotJudged}});
constexpr const auto& names_of(Verdict) { return kVerdicts; }

// Changes are shares of the old value: 0.2 is 20% more. An infinite one, as from zero, has no value.
struct FigureChange {
  Subject subject;
  std::string figure;
  std::string unit;
  Better better = Better::kUnknown;
  std::optional<double> before;
  std::optional<double> after;
  size_t old_repeats = 0;
  size_t new_repeats = 0;
  bool interpolated = false;  // The old value was interpolated between the neighbouring rates.
  std::optional<double> change;
  std::optional<double> change_low;  // These two bound the change, if anything is known of the noise.
  std::optional<double> change_high;
  Verdict verdict = Verdict::kNotJudged;
  bool stands_against_pass = false;
  std::string reason;  // Why it is not judged, or why it stands against a pass.
  RACKGAUGE_FIELDS(flattened(subject), figure, or_null(unit), better, keyed("old", before), keyed("new", after),
                   old_repeats, new_repeats, interpolated, change, change_low, change_high, verdict,
                   stands_against_pass, or_null(reason))
};

// What came and went between two scans.
struct ScanChanges {
  struct Suspect {
    std::string kind;  // A scan's kind of suspect, or "oversubscription".
    std::string code;
    std::vector<std::string> hosts;
    std::vector<std::string> devices;
    std::vector<std::string> switches;
    RACKGAUGE_FIELDS(kind, or_null(code), hosts, devices, if_set(switches))
  };

  size_t hosts_in_both = 0;
  std::vector<std::string> hosts_only_old;
  std::vector<std::string> hosts_only_new;
  size_t paths_in_both = 0;  // Each direction of a pair counts, on each rail that both scans have.
  size_t paths_only_old = 0;
  size_t paths_only_new = 0;
  std::vector<Suspect> suspects_in_both;
  std::vector<Suspect> suspects_only_old;
  std::vector<Suspect> suspects_only_new;
  RACKGAUGE_FIELDS(hosts_in_both, hosts_only_old, hosts_only_new, paths_in_both, paths_only_old, paths_only_new,
                   suspects_in_both, suspects_only_old, suspects_only_new)
};

struct CompareResult : Envelope, Judgement {
  static constexpr std::string_view kName = "compare";

  std::string old_name;
  std::string new_name;
  std::string outcome_reason;  // Empty if the sides could not be read.
  std::string verdict;         // "pass", "regression", "incomplete" or "inconclusive".
  double tolerance = 0.05;
  size_t judged = 0;
  size_t regressions = 0;
  std::vector<FigureChange> changes;  // In the order of their subjects.
  std::vector<Subject> only_old;
  std::vector<Subject> only_new;
  std::optional<ScanChanges> scans;
  std::vector<std::string> warnings;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<Judgement>(*this), keyed("old", old_name),
                   keyed("new", new_name), or_null(outcome_reason), if_set(verdict), tolerance, judged, regressions,
                   changes, only_old, only_new, if_set(scans), warnings)
};

// "+12.5%", or "11x".
std::string format_change(double share);

}  // namespace rackgauge::compare
