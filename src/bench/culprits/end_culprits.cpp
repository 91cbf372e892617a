#include "bench/culprits/end_culprits.h"

#include "base/safe_text.h"
#include "base/topology.h"
#include "bench/limits.h"

namespace rackgauge {
namespace {

constexpr size_t kLongestCulpritText = 400;
constexpr uint64_t kMostLostRecords = 1ULL << 40;

void shorten_peers_text(std::string& text) {
  if (text.size() > kLongestCulpritText) text = valid_utf8(text.substr(0, kLongestCulpritText));
}

}  // namespace

void EndCulprits::withhold_names() {
  constexpr const char* kWithheld =
      "the server reports process names only to a client with its token: use --token-file or --ssh";
  pid.reset();
  reason = reason.empty() ? kWithheld : fmt::format("{}; and {}", reason, kWithheld);
  for (std::vector<WorkerCulprits>* workers : {&answering, &offering}) {
    for (WorkerCulprits& worker : *workers) {
      for (Culprit& culprit : worker.culprits) {
        if (culprit.kind != CulpritKind::kProcess && culprit.kind != CulpritKind::kQuota && !culprit.pid) continue;
        culprit = {.kind = culprit.kind,
                   .cpus = culprit.cpus,
                   .time = culprit.time,
                   .own = culprit.own,
                   .reason = culprit.own                           ? culprit.reason
                             : culprit.kind == CulpritKind::kQuota ? kWithheld
                                                                   : reason};
      }
    }
  }
}

void EndCulprits::make_safe(Nanos longest_time) {
  lost_records = std::min(lost_records, kMostLostRecords);
  shorten_peers_text(reason);
  for (std::vector<WorkerCulprits>* workers : {&answering, &offering}) {
    workers->resize(std::min<size_t>(workers->size(), limits::kMaxThreads));
    for (WorkerCulprits& worker : *workers) {
      worker.culprits.resize(std::min(worker.culprits.size(), WorkerCulprits::kMost));
      worker.move_times([=](Nanos time) { return std::clamp(time, -longest_time, longest_time); });
      for (Culprit& culprit : worker.culprits) {
        shorten_peers_text(culprit.name);
        shorten_peers_text(culprit.reason);
        culprit.time = std::clamp<Nanos>(culprit.time, 0, longest_time);
        culprit.cpus.resize(std::min<size_t>(culprit.cpus.size(), 1));
        std::erase_if(culprit.cpus, [](unsigned cpu) { return cpu >= kMaxCpus; });
      }
    }
  }
}

}  // namespace rackgauge
