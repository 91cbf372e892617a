#include "mesh/path_culprits.h"

#include "base/json/codec.h"

namespace rackgauge::mesh {
namespace {

constexpr size_t kCulpritsOfAPath = 3;
constexpr size_t kMostCulpritEntries = 65'536;
constexpr double kShareOfAMainCulprit = 0.25;

Culprit coarse(Culprit culprit) {
  culprit.share = std::round(100 * culprit.share) / 100;
  culprit.time = 0;
  return culprit;
}

}  // namespace

PathCulprits PathCulprits::of(const StepResult& step) {
  PathCulprits path;
  for (size_t index = 0; step.tail && index < std::min(step.tail->culprits.size(), kCulpritsOfAPath); ++index)
    path.of_tail.push_back(coarse(step.tail->culprits[index]));
  for (const auto& [name, end] : kRunEnds) {
    const EndHealth health = step.health_at(end);
    if (const auto& main = health.throttled > health.starved ? health.throttled_by : health.starved_by)
      path.of_wait[end] = coarse(*main);
  }
  return path;
}

PathCulprits PathCulprits::of(const PathRow& row) {
  return {row.tail ? row.tail->culprits : std::vector<Culprit>(), {row.sender.culprit, row.receiver.culprit}};
}

void PathCulprits::fill(PathRow& row) const {
  if (row.tail) row.tail->culprits = of_tail;
  row.sender.culprit = of_wait.client;
  row.receiver.culprit = of_wait.server;
}

uint32_t CulpritTable::intern(const PathCulprits& culprits) {
  if (culprits.of_tail.empty() && !culprits.of_wait.client && !culprits.of_wait.server) return 0;
  const std::string text = to_json(culprits);
  const size_t hash = std::hash<std::string>()(text);
  if (const auto known = numbers_.find(hash); known != numbers_.end())
    return to_json(all_[known->second]) == text ? known->second : 0;
  if (all_.size() > kMostCulpritEntries) return 0;
  all_.push_back(culprits);
  return numbers_[hash] = all_.size() - 1;
}

void CulpritTally::add(const Path& path, uint32_t culprits, Rank rank) {
  ++added_;
  const RunEnd end = path.from == rank ? RunEnd::kClient : RunEnd::kServer;
  const auto& [of_tail, of_wait] = table_[culprits];
  std::optional<Culprit> main = of_wait[end];
  const auto first = std::ranges::find(of_tail, end, &Culprit::end);
  if (!main && first != of_tail.end() && first->share >= kShareOfAMainCulprit) main = *first;
  if (!main) return;
  Count& count = counts_.try_emplace({rank, main->kind, main->name}, Count{{rank, *main}}).first->second;
  ++count.times;
  if (most_ == nullptr || count.times > most_->times) most_ = &count;
}

std::optional<RankCulprit> CulpritTally::most_frequent() const {
  return most_ != nullptr ? std::optional(most_->first) : std::nullopt;
}

std::optional<RankCulprit> CulpritTally::usual() const {
  return most_ != nullptr && 2 * most_->times >= added_ ? most_frequent() : std::nullopt;
}

}  // namespace rackgauge::mesh
