#include "support/simulated_fleet.h"

#include <fmt/core.h>

#include <random>

#include "mesh/judge.h"

namespace rackgauge::mesh {
namespace {

constexpr uint32_t kSize = 65'536;
constexpr float kPackets = 1e6;

bool strikes(const Planted& fault, Rank near, const PathResult& result, size_t round) {
  const bool outward = result.path.from == near;
  if (fault.way == (outward ? Planted::Way::kInward : Planted::Way::kOutward)) return false;
  if (fault.rail != result.path.rail || round < fault.first_round || round > fault.last_round) return false;
  return fault.ranks.size() == 1 || fault.ranks.back() == (outward ? result.path.to : result.path.from);
}

}  // namespace

std::vector<Node> simulated_nodes(size_t ranks, size_t rails) {
  std::vector<Node> nodes(ranks);
  for (size_t rank = 0; rank < ranks; ++rank) {
    const std::string name = fmt::format("node{}", rank);
    nodes[rank] = {.host = {.name = name, .boot_id = name, .kernel = "6.1"}, .cpu = "zen4", .cpus = 64};
    for (size_t rail = 0; rail < rails; ++rail) {
      nodes[rank].interfaces.push_back({.device = fmt::format("eth{}", rail),
                                        .address = fmt::format("2001:db8:{:x}::{:x}", rail, rank + 1),
                                        .subnet = fmt::format("2001:db8:{:x}::", rail),
                                        .mtu = 9000,
                                        .bits_per_s = 100'000'000'000,
                                        .firmware = "1.0",
                                        .is_hardware = true});
    }
  }
  return nodes;
}

Harm slowed_to(float share) {
  return [=](PathResult& result) { result.bytes_per_s *= share; };
}

Harm limited_to(float bytes_per_s) {
  return [=](PathResult& result) { result.bytes_per_s = std::min(result.bytes_per_s, bytes_per_s); };
}

Harm delayed_by(float factor) {
  return [=](PathResult& result) {
    result.p50 *= factor;
    result.p99 *= factor;
  };
}

Harm losing(float share) {
  return [=](PathResult& result) {
    result.resent = share;
    result.resent_many = share * kPackets >= kFewestEvents;
    result.sender.retransmits = share * kPackets;
  };
}

Harm blocked() {
  return
      [](PathResult& result) { result = {.status = PathStatus::kTimeout, .path = result.path, .batch = result.batch}; };
}

Measure simulated_measure(size_t ranks, std::vector<Planted> faults, double noise, uint64_t seed) {
  std::vector<std::vector<Planted>> faults_of(ranks);
  for (Planted& fault : faults) faults_of[fault.ranks.front()].push_back(std::move(fault));
  return [faults_of, noise, random = std::mt19937_64(seed), normal = std::normal_distribution<float>()](
             const Batch& batch, ResultLog& results) mutable {
    const auto noisy = [&](float value) { return value * (1 + static_cast<float>(noise) * normal(random)); };
    const EndpointCounters quiet{0, 0, 0, 0};
    for (const Path& path : batch.paths) {
      PathResult& result =
          results.all.emplace_back(PathResult{.path = path,
                                              .flags = 1U << static_cast<unsigned>(Flag::kSimulated),
                                              .batch = static_cast<uint32_t>(results.batches.size() - 1),
                                              .size = kSize,
                                              .bytes_per_s = noisy(kSoundBytesPerS),
                                              .p50 = noisy(kSoundP50),
                                              .p99 = noisy(kSoundP99),
                                              .resent = 0,
                                              .sender = quiet,
                                              .receiver = quiet});
      for (const Rank end : {path.from, path.to}) {
        for (const Planted& fault : faults_of[end]) {
          if (strikes(fault, end, result, results.batches.back().round)) fault.harm(result);
        }
      }
      if (!result.ok()) result.note = results.notes.intern("no answer");
    }
  };
}

Survey simulated_survey(size_t ranks, const Measure& measure, const SurveyPlan& plan, size_t rails) {
  Survey survey{.fleet = Fleet(simulated_nodes(ranks, rails), {})};
  run_survey(plan, measure, survey);
  return survey;
}

MeshResult simulated_result(Survey survey, const SurveyPlan& plan) {
  const Transport transport{.name = "tcp"};
  MeshPlan whole{.survey = plan};
  whole.load.workload.transport = &transport;
  MeshResult result;
  result.schema = schema_of(MeshResult::kName);
  fill_result(whole, std::make_shared<Survey>(std::move(survey)), result);
  return result;
}

}  // namespace rackgauge::mesh
