// Takes the figures out of a result of `link`. Its loads differ from one time to the next, so only its answers match.
#include "base/units.h"
#include "compare/side.h"
#include "result/link/result.h"

namespace rackgauge::compare {
namespace {

// `link` measures a link's own capacity this closely. What the hosts' CPUs carry varies far more between runs.
constexpr double kCapacityDrift = 0.03;
constexpr double kCpuCapacityDrift = 0.3;
// A capacity that the hosts limited is no regression until it has fallen by these factors.
constexpr double kFallOfCpus = 2;
constexpr double kFallOfBusyHost = 10;
constexpr double kKneeDrift = 0.15;
// A CPU's idle states, and which CPUs share a cache, move a short run's round trip through the kernel by this much.
constexpr double kIdleKernelDriftNs = 50e3;
constexpr double kMostIdleDriftShare = 0.75;  // Of the round trip.

Figure link_figure(std::string name, std::string unit, Better better, std::optional<double> value, std::string reason) {
  return {.name = std::move(name),
          .unit = std::move(unit),
          .better = better,
          .repeats = value ? std::vector<Repeat>{{*value}} : std::vector<Repeat>(),
          .reason = std::move(reason)};
}

void add_direction(Side& side, const LinkDirection& direction) {
  Group& group = side.groups[{direction.from == RunEnd::kClient ? Subject::kFromClient : Subject::kFromServer}];
  Figure capacity =
      link_figure("bandwidth", "B/s", Better::kHigher, direction.bytes_per_s, direction.reasons.bytes_per_s);
  const bool is_the_links = direction.limited_by.value_or(Bottleneck::kLink) == Bottleneck::kLink;
  capacity.drift = is_the_links ? kCapacityDrift : kCpuCapacityDrift;
  for (Repeat& repeat : capacity.repeats) {
    repeat.scatter = 0;
    if (is_the_links) continue;
    // It is only a lower bound on the link's capacity, so a fall is not the link's for sure.
    repeat.excused = repeat.value * kCpuCapacityDrift / (1 - kCpuCapacityDrift);
    repeat.allowance = repeat.value * ((direction.limited_by == Bottleneck::kCpu ? kFallOfCpus : kFallOfBusyHost) - 1);
  }
  group.add(capacity);
  std::optional<double> lost;
  if (direction.loss) lost = direction.loss->is_notable() ? direction.loss->share : 0;
  group.add(link_figure("loss", "", Better::kLower, lost, direction.reasons.loss));
}

void add_idle_latency(Group& path, const BenchResult& idle) {
  Side own;
  read_bench(own, idle);
  if (own.groups.empty()) return;
  for (Figure figure : own.groups.begin()->second.figures()) {
    if (figure.name == kRateName) continue;
    // The tail of so short a run is the hosts'.
    figure.is_usual = figure.name == "p50";
    for (Repeat& repeat : figure.repeats) {
      if (idle.plan.uses_tcp != true) continue;
      repeat.excused = std::max(repeat.excused, std::min(kIdleKernelDriftNs, kMostIdleDriftShare * repeat.value));
      repeat.allowance = std::max(repeat.allowance, repeat.excused);
    }
    path.add(figure);
  }
}

}  // namespace

void read_link(Side& side, const LinkResult& link) {
  BenchResult ends{.peer = link.peer, .link = link.path.facts};
  static_cast<Envelope&>(ends) = link;
  ends.outcome = link.outcome;
  read_bench(side, ends);
  side.plan = {{"transport", link.path.transport}};
  if (link.expected_bits_per_s) side.plan["expect"] = format_bit_rate(*link.expected_bits_per_s / 8);
  if (link.is_simulated) side.warnings.insert(fmt::format("'{}' is simulated", side.name));
  for (const auto& [name, end] : kRunEnds) {
    if (const std::string& device = link.path.ports[end].device; !device.empty())
      side.hosts_and_adapters.insert(device);
  }
  if (link.status != Status::kOk && !link.idle_ns) return;

  for (const LinkDirection& direction : link.directions) add_direction(side, direction);
  Group& path = side.groups[{Subject::kPath}];
  if (const LinkRun* const idle = link.run_of(LinkStage::kIdle)) add_idle_latency(path, idle->result);
  path.add(link_figure("mtu", "B", Better::kHigher, link.path_mtu_bytes, link.reasons.path_mtu_bytes));
  Figure knee =
      link_figure("knee", "B/s", Better::kHigher, link.knee.value_or(CurveMarker()).bytes_per_s, link.reasons.knee);
  // A busy moment can hide the knee of so short a sweep, which must not stand against a pass.
  knee.is_usual = false;
  knee.drift = kKneeDrift;
  path.add(knee);
}

}  // namespace rackgauge::compare
