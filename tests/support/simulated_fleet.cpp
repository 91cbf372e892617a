#include "support/simulated_fleet.h"

#include <fmt/core.h>

#include <random>

namespace rackgauge::mesh {
namespace {

constexpr uint32_t kSize = 65'536;
constexpr float kPackets = 1e6;

bool strikes(const Planted& fault, Rank near, const Cell& cell, size_t round) {
  const bool outward = cell.path.from == near;
  if (fault.way == (outward ? Planted::Way::kInward : Planted::Way::kOutward)) return false;
  if (fault.rail != cell.path.rail || round < fault.first_round || round > fault.last_round) return false;
  return fault.ranks.size() == 1 || fault.ranks.back() == (outward ? cell.path.to : cell.path.from);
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
  return [=](Cell& cell) { cell.bytes_per_s *= share; };
}

Harm limited_to(float bytes_per_s) {
  return [=](Cell& cell) { cell.bytes_per_s = std::min(cell.bytes_per_s, bytes_per_s); };
}

Harm delayed_by(float factor) {
  return [=](Cell& cell) {
    cell.p50 *= factor;
    cell.p99 *= factor;
  };
}

Harm losing(float share) {
  return [=](Cell& cell) {
    cell.resent = share;
    cell.resent_many = share * kPackets >= kFewestSigns;
    cell.sender.retransmits = share * kPackets;
  };
}

Harm blocked() {
  return [](Cell& cell) { cell = {.path = cell.path, .batch = cell.batch, .status = CellStatus::kTimeout}; };
}

Measure simulated_measure(size_t ranks, std::vector<Planted> faults, double noise, uint64_t seed) {
  std::vector<std::vector<Planted>> faults_of(ranks);
  for (Planted& fault : faults) faults_of[fault.ranks.front()].push_back(std::move(fault));
  return [faults_of, noise, random = std::mt19937_64(seed), normal = std::normal_distribution<float>()](
             const Batch& batch, Cells& cells) mutable {
    const auto noisy = [&](float value) { return value * (1 + static_cast<float>(noise) * normal(random)); };
    const EndSigns quiet{0, 0, 0, 0};
    for (const Path& path : batch.paths) {
      Cell& cell = cells.all.emplace_back(Cell{.path = path,
                                               .batch = static_cast<uint32_t>(cells.batches.size() - 1),
                                               .flags = 1U << static_cast<unsigned>(Flag::kSimulated),
                                               .size = kSize,
                                               .bytes_per_s = noisy(kSoundBytesPerS),
                                               .p50 = noisy(kSoundP50),
                                               .p99 = noisy(kSoundP99),
                                               .resent = 0,
                                               .sender = quiet,
                                               .receiver = quiet});
      for (const Rank end : {path.from, path.to}) {
        for (const Planted& fault : faults_of[end]) {
          if (strikes(fault, end, cell, cells.batches.back().round)) fault.harm(cell);
        }
      }
      if (!cell.ok()) cell.note = cells.notes.number_of("no answer");
    }
  };
}

Survey simulated_survey(size_t ranks, const Measure& measure, const SurveyPlan& plan, size_t rails) {
  Survey survey{.fleet = Fleet(simulated_nodes(ranks, rails), {})};
  run_survey(plan, measure, survey);
  return survey;
}

}  // namespace rackgauge::mesh
