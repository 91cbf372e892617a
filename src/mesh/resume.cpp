#include "mesh/resume.h"

#include <fmt/format.h>

#include "base/safe_text.h"

namespace rackgauge::mesh {
namespace {

std::set<Rank> lost_ranks(const SavedScan& scan) {
  std::set<Rank> lost;
  for (const Suspect& suspect : scan.result.suspects) {
    if (suspect.defect == Defect::kLostRank) lost.insert(suspect.ranks.begin(), suspect.ranks.end());
  }
  for (const Rank rank : scan.survey.fleet.all_ranks()) {
    if (scan.survey.fleet.node(rank).is_absent) lost.insert(rank);
  }
  return lost;
}

std::vector<std::string> rail_names(const Fleet& fleet) {
  std::vector<std::string> names;
  names.reserve(fleet.rails().size());
  for (const Rail& rail : fleet.rails()) names.push_back(rail.title());
  return names;
}

// The paths, by batch, that failed after one of their ends had worked for the last time. That rank may have been dying,
// which is no fault of the fabric.
std::set<std::pair<uint32_t, Path>> failed_at_the_end(const ResultLog& results, size_t ranks) {
  std::set<std::pair<uint32_t, Path>> failed;
  std::vector<bool> worked_later(ranks);
  for (size_t index = results.all.size(); index > 0; --index) {
    const PathResult& result = results.all[index - 1];
    const Path& path = result.path;
    if (!result.ok() && (!worked_later[path.from] || !worked_later[path.to])) failed.emplace(result.batch, path);
    if (result.ok() && !failed.contains({result.batch, path})) worked_later[path.from] = worked_later[path.to] = true;
  }
  return failed;
}

}  // namespace

std::vector<std::string> surviving_hosts(const SavedScan& scan) {
  const std::set<Rank> lost = lost_ranks(scan);
  std::vector<std::string> hosts;
  for (const Rank rank : scan.survey.fleet.all_ranks()) {
    if (!lost.contains(rank)) hosts.push_back(scan.survey.fleet.node(rank).host.name);
  }
  return hosts;
}

void check_resumable(const SavedScan& scan, const std::map<std::string, std::string>& flags) {
  if (!scan.flags)
    throw usage_error("the journal is from an earlier release, which did not save enough to resume from",
                      "'rackgauge show' judges it; scan again");
  if (scan.has_conclusions && scan.result.status == Status::kOk)
    throw usage_error("that scan has finished", "'rackgauge show' prints it; leave out --resume to scan again");
  if (flags == *scan.flags) return;
  std::string words;
  for (const auto& [name, value] : *scan.flags) words += fmt::format(" {}{}{}", name, value.empty() ? "" : " ", value);
  throw usage_error("that scan was measured with different flags", words.empty()
                                                                       ? "give none that change the pattern or the load"
                                                                       : "give these:" + terminal_text(words));
}

std::vector<Rank> ranks_in_scan(const SavedScan& scan, const Fleet& job) {
  // Of a host that had several ranks, a lost one is the last to be taken.
  const std::set<Rank> lost = lost_ranks(scan);
  std::vector<Rank> earlier = scan.survey.fleet.all_ranks();
  std::ranges::stable_partition(earlier, [&](Rank rank) { return !lost.contains(rank); });
  std::multimap<std::string, Rank> unclaimed;
  for (const Rank rank : earlier) unclaimed.emplace(scan.survey.fleet.node(rank).host.name, rank);
  std::vector<Rank> ranks;
  for (const Rank process : job.all_ranks()) {
    const std::string& host = job.node(process).host.name;
    const auto found = unclaimed.lower_bound(host);
    if (found == unclaimed.end() || found->first != host) {
      throw usage_error(fmt::format("{} has more ranks than in the scan that is resumed", host),
                        "resume on the same hosts, or on some of them");
    }
    ranks.push_back(unclaimed.extract(found).mapped());
  }
  return ranks;
}

void take_over(const SavedScan& scan, Survey& survey) {
  const std::vector<std::string> before = rail_names(scan.survey.fleet);
  const std::vector<std::string> now = rail_names(survey.fleet);
  if (before != now) {
    throw usage_error(fmt::format("the scan that is resumed had the rails {}, and this job has {}", word_list(before),
                                  word_list(now)),
                      "scan again");
  }
  const ResultLog& earlier = scan.survey.results;
  const std::set<std::pair<uint32_t, Path>> doubtful = failed_at_the_end(earlier, survey.fleet.size());
  ResultLog& results = survey.results = {.notes = earlier.notes, .culprits = earlier.culprits};
  for (size_t batch = 0; batch + 1 < earlier.batches.size(); ++batch) {
    BatchRecord record = earlier.batches[batch];
    const size_t first = std::exchange(record.first_result, results.all.size());
    // The retests are done anew, so the old ones replace nothing.
    if (record.purpose == Purpose::kRetest) record.purpose = Purpose::kReference;
    results.batches.push_back(record);
    for (size_t index = first; index < earlier.batch_end(batch); ++index) {
      const PathResult& result = earlier.all[index];
      if (!doubtful.contains({result.batch, result.path})) results.all.push_back(result);
    }
  }
  survey.threads = scan.survey.threads;
}

}  // namespace rackgauge::mesh
