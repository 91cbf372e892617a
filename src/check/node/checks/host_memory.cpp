// The host's CPUs, NUMA nodes and DIMMs, against each other and against the baseline. One lost DIMM shows in several
// of these figures, so they make one finding together.
#include <fmt/format.h>

#include "base/units.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

constexpr double kHostMemoryTolerance = 0.05;
constexpr const char* kDimmRemedy =
    "look for a failed or missing DIMM in the BMC's event log or with 'dmidecode -t memory', and reseat or replace it";

std::string in_gibibytes(uint64_t bytes) { return fmt::format("{:.1f} GiB", static_cast<double>(bytes) / kGiB); }

// The firmware, the hole below 4 GiB and a crash kernel take their memory from one or two nodes. A lost DIMM takes
// more.
bool lacks_a_dimm(uint64_t bytes, uint64_t expected_bytes) {
  constexpr uint64_t kReservedBytes = 4 * kGiB;
  constexpr uint64_t kReservedPart = 50;
  return bytes < expected_bytes && expected_bytes - bytes > kReservedBytes + expected_bytes / kReservedPart;
}

// A node without CPUs is a GPU's memory, HBM or CXL, and has no reason to be like the others.
std::vector<HostNumaNode> nodes_with_cpus(const HostState& host) {
  std::vector<HostNumaNode> nodes;
  std::ranges::copy_if(host.numa_nodes, std::back_inserter(nodes), [](const auto& node) { return node.cpus > 0U; });
  return nodes;
}

bool has_same_numa_layout(const HostState& one, const HostState& other) {
  return std::ranges::equal(nodes_with_cpus(one), nodes_with_cpus(other), {}, &HostNumaNode::number,
                            &HostNumaNode::number);
}

// How many DIMMs there are of each size. Empty if a size is not known.
using DimmCensus = std::map<uint64_t, size_t>;

DimmCensus census_of(std::span<const MemoryController> controllers) {
  DimmCensus census;
  for (const MemoryController& controller : controllers) {
    for (const Dimm& dimm : controller.dimms) {
      if (!dimm.size_bytes) return {};
      ++census[*dimm.size_bytes];
    }
  }
  return census;
}

std::string census_text(const DimmCensus& census) {
  std::vector<std::string> parts;
  for (const auto& [bytes, count] : census) parts.push_back(fmt::format("{} x {}", count, format_size(bytes)));
  return fmt::format("{}", fmt::join(parts, " + "));
}

double census_bytes(const DimmCensus& census) {
  double total = 0;
  for (const auto& [bytes, count] : census) total += static_cast<double>(bytes) * static_cast<double>(count);
  return total;
}

class HostMemoryJudge {
 public:
  explicit HostMemoryJudge(Findings& out) : out_(out), host_(out.node.host) {}

  void judge() {
    if (out_.baseline != nullptr) {
      const HostState& good = out_.baseline->host;
      compare_total(good);
      if (report_missing_cpus(good)) return;
      compare_numa_nodes(good);
      compare_dimms(good);
    }
    // A virtual machine's layout is whatever it was given, and a laptop's whatever fits.
    const Identity& identity = out_.node.identity;
    if (out_.node.is_cluster_node() || (identity.hypervisor.empty() && !identity.is_portable)) {
      compare_like_numa_nodes();
      compare_like_controllers();
    }
    if (evidence_.empty()) return;
    const std::string text = fmt::format("{}", fmt::join(evidence_, "; "));
    if (outcome_ == Outcome::kFail) return out_.error("host-memory", out_.host(), text, kDimmRemedy);
    const std::string remedy = fmt::format("unless the node was built that way, {}", kDimmRemedy);
    if (outcome_ == Outcome::kPass) return out_.warning("host-memory", out_.host(), text, remedy);
    out_.undecided("host-memory", out_.host(), text,
                   remedy + "; if the layout is intended, give a good node's result as --baseline");
  }

 private:
  void add(Outcome outcome, std::string text) {
    outcome_ = std::max(outcome_, outcome);
    evidence_.push_back(std::move(text));
  }

  void compare_total(const HostState& good) {
    if (!host_.memory_bytes || !good.memory_bytes) return;
    const auto expected = static_cast<double>(*good.memory_bytes);
    const double excess = static_cast<double>(*host_.memory_bytes) - expected;
    if (std::abs(excess) <= kHostMemoryTolerance * expected) return;
    add(excess < 0 ? Outcome::kFail : Outcome::kPass,
        fmt::format("the host has {} of memory, but the baseline has {}", in_gibibytes(*host_.memory_bytes),
                    in_gibibytes(*good.memory_bytes)));
  }

  // A socket that is gone takes its memory with it, so that is then part of this finding.
  bool report_missing_cpus(const HostState& good) {
    std::vector<std::string> lacks;
    if (host_.cpus && host_.cpus < good.cpus)
      lacks.push_back(
          fmt::format("the host has {} online, but the baseline has {}", counted(*host_.cpus, "CPU"), *good.cpus));
    const size_t nodes = nodes_with_cpus(host_).size();
    const bool are_all_read =
        std::ranges::all_of(host_.numa_nodes, [](const auto& node) { return node.cpus.has_value(); });
    const bool lacks_nodes = nodes > 0 && are_all_read && nodes < nodes_with_cpus(good).size();
    if (lacks_nodes) {
      lacks.push_back(fmt::format("the host has {} with CPUs, but the baseline has {}", counted(nodes, "NUMA node"),
                                  nodes_with_cpus(good).size()));
    }
    if (lacks.empty()) return false;
    if (lacks_nodes) lacks.insert(lacks.end(), evidence_.begin(), evidence_.end());
    out_.error("missing-device", out_.host(), fmt::format("{}", fmt::join(lacks, "; ")),
               "see 'lscpu' for offline CPUs, the BIOS for the settings of SMT and of NUMA nodes per socket, and the "
               "BMC's event log for a failed CPU");
    return lacks_nodes;
  }

  void compare_numa_nodes(const HostState& good) {
    if (!has_same_numa_layout(host_, good)) return;
    const std::vector<HostNumaNode> before = nodes_with_cpus(good);
    for (auto then = before.begin(); const HostNumaNode& node : nodes_with_cpus(host_)) {
      const std::optional<uint64_t> expected = then++->memory_bytes;
      if (!node.memory_bytes || !expected) continue;
      if (*node.memory_bytes == 0 && *expected == 0) settled_nodes_.push_back(node.number);
      if (!lacks_a_dimm(*node.memory_bytes, *expected)) continue;
      settled_nodes_.push_back(node.number);
      add(Outcome::kFail, fmt::format("NUMA node {} has {}, but {} in the baseline", node.number,
                                      in_gibibytes(*node.memory_bytes), in_gibibytes(*expected)));
    }
  }

  void compare_dimms(const HostState& good) {
    const DimmCensus now = census_of(host_.memory_controllers);
    const DimmCensus then = census_of(good.memory_controllers);
    if (now.empty() || then.empty() || out_.has_unread) return;
    are_dimms_settled_ = true;
    if (now == then) return;
    add(census_bytes(now) < census_bytes(then) ? Outcome::kFail : Outcome::kPass,
        fmt::format("EDAC lists DIMMs of {}, but {} in the baseline", census_text(now), census_text(then)));
  }

  void compare_like_numa_nodes() {
    const std::vector<HostNumaNode> nodes = nodes_with_cpus(host_);
    if (nodes.empty()) return;
    const HostNumaNode largest = std::ranges::max(nodes, {}, &HostNumaNode::memory_bytes);
    const bool must_be_even = out_.node.is_cluster_node() && out_.node.identity.hypervisor.empty();
    for (const HostNumaNode& node : nodes) {
      // A node with far fewer CPUs, such as one for the operating system's own cores, is of another kind.
      const bool is_alike = 2 * *node.cpus > *largest.cpus;
      if (!is_alike || !node.memory_bytes || !lacks_a_dimm(*node.memory_bytes, *largest.memory_bytes) ||
          std::ranges::count(settled_nodes_, node.number) > 0)
        continue;
      // Some CPUs have dies without memory channels, so an empty node may be by design.
      add(!must_be_even             ? Outcome::kPass
          : *node.memory_bytes == 0 ? Outcome::kInconclusive
                                    : Outcome::kFail,
          fmt::format("NUMA node {} has {}, but node {} has {}", node.number, in_gibibytes(*node.memory_bytes),
                      largest.number, in_gibibytes(*largest.memory_bytes)));
    }
  }

  // Vendors allow some uneven populations, so this alone is a warning.
  void compare_like_controllers() {
    if (are_dimms_settled_) return;
    std::map<std::string, std::vector<std::pair<std::string, DimmCensus>>> models;
    for (const MemoryController& controller : host_.memory_controllers) {
      // A model's name may hold the numbers of its socket and its controller.
      std::string model = controller.model;
      std::erase_if(model, [](char letter) { return letter >= '0' && letter <= '9'; });
      const DimmCensus census = census_of({&controller, 1});
      if (!census.empty()) models[model].emplace_back(controller.name, census);
    }
    for (const auto& [model, controllers] : models) {
      const auto by_size = [](const auto& controller) { return census_bytes(controller.second); };
      const auto& [least_name, least] = *std::ranges::min_element(controllers, {}, by_size);
      const auto& [most_name, most] = *std::ranges::max_element(controllers, {}, by_size);
      if (least == most) continue;
      add(Outcome::kPass, fmt::format("memory controller {} has DIMMs of {}, but {} has {}", least_name,
                                      census_text(least), most_name, census_text(most)));
    }
  }

  Findings& out_;
  const HostState& host_;
  std::vector<std::string> evidence_;
  Outcome outcome_ = Outcome::kPass;
  // What the baseline has already decided.
  std::vector<unsigned> settled_nodes_;
  bool are_dimms_settled_ = false;
};

// The kernel also retires pages as a precaution after corrected errors, so their number alone proves no fault.
void judge_retired_host_pages(Findings& out) {
  static const std::array<CounterRule, 1> kRules = {{{.name = "HardwareCorrupted (KiB)"}}};
  const auto counters_of = [](const Inventory* node) {
    const std::optional<uint64_t> bytes = node == nullptr ? std::nullopt : node->host.corrupted_bytes;
    return bytes ? Counters{{kRules[0].name, *bytes / kKiB}} : Counters();
  };
  const Counters before = counters_of(out.earlier);
  out.counters("host-memory", out.host(), kRules, counters_of(&out.node), &before,
               "find the DIMM in the BMC's event log, and replace it");
}

}  // namespace

void check_host_memory(Findings& out) {
  const HostState& host = out.node.host;
  if (!host.memory_bytes && !host.cpus && host.numa_nodes.empty() && host.memory_controllers.empty())
    return out.absent("/sys and /proc list no CPU and no memory");
  HostMemoryJudge(out).judge();
  // After an uncorrected error, the check of EDAC's counters reports the same cause.
  if (!host.has_uncorrected_errors()) judge_retired_host_pages(out);
}

}  // namespace rackgauge::node
