// Takes the figures out of a saved result.
#include <fmt/format.h>

#include "base/safe_text.h"
#include "report/compare/direction.h"
#include "report/compare/side.h"
#include "report/saved/saved_file.h"
#include "stats/statistic.h"

namespace rackgauge::compare {
namespace {

using saved::Json;
using saved::member;
using saved::optional_at;
using saved::whole_at;

std::string text_at(const Json& object, std::string_view key) {
  return optional_at<std::string>(object, key).value_or("");
}

// Empty if it is null.
const Json::array_t& list_at(const Json& object, std::string_view key) {
  static const Json::array_t kEmpty;
  const Json& list = member(object, key);
  return list.is_null() ? kEmpty : list.get_ref<const Json::array_t&>();
}

std::vector<double> values_at(const Json& object, std::string_view key) {
  const std::optional<double> value = optional_at<double>(object, key);
  return value ? std::vector{*value} : std::vector<double>();
}

// Numbers are written one way, so that 3 and 3.0 are the same fact.
std::string fact_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number()) return fmt::to_string(value.get<double>());
  if (!value.is_array()) return value.dump();
  std::string list;
  for (const Json& item : value) list.append(list.empty() ? "" : " ").append(fact_of(item));
  return list;
}

void add_facts(Side::Facts& facts, const std::string& name, const Json& value) {
  if (value.is_null() || value.empty()) return;
  if (!value.is_object()) {
    facts[name] = fact_of(value);
    return;
  }
  for (const auto& [key, inner] : value.items())
    add_facts(facts, name.empty() ? key : fmt::format("{}.{}", name, key), inner);
}

Figure rate_of(const Json& holder) {
  return {kRateName, "/s", Better::kHigher, true, false, values_at(holder, "ops_per_s")};
}

void add_step(Side& side, const Json& step) {
  const Subject subject{Subject::kStep, whole_at(step, "size_bytes").value_or(0), whole_at(step, "threads").value_or(1),
                        optional_at<double>(step, "target_ops_per_s")};
  const auto [place, is_new] = side.groups.try_emplace(subject);
  Group& group = place->second;
  bool is_saturated = false;
  for (const Json& item : list_at(step, "flags")) {
    const auto flag = item.get<std::string>();
    is_saturated |= flag == "saturated";
    if (flag == "simulated" || flag == "oversubscribed" || flag == "few-samples")
      side.warnings.insert(fmt::format("'{}' has steps that are flagged {}", side.name, flag));
  }
  group.is_saturated = is_saturated && (is_new || group.is_saturated);
  side.is_repeated |= whole_at(step, "repeat").value_or(0) > 0;
  group.add(rate_of(step));
  for (const std::string_view name : kStatisticNames) {
    group.add({std::string(name), "ns", Better::kLower, name == "p50" || name == "p99", false,
               values_at(member(step, "response_ns"), name), text_at(member(step, "reasons"), "response_ns")});
  }
}

// Then the figures say more about the machine's other work than about the link.
void warn_of_other_work(Side& side, const Json::array_t& steps) {
  constexpr double kNoticeable = 0.05;
  double most = 0;
  for (const Json& step : steps) {
    const double worker_ns =
        1e9 * optional_at<double>(step, "window_s").value_or(0) * optional_at<double>(step, "threads").value_or(1);
    if (worker_ns <= 0 || text_at(step, "role") == "probe") continue;
    for (const char* end : {"client", "server"}) {
      const Json& counters = member(member(step, "counters"), end);
      const double lost = optional_at<double>(counters, "run_queue_wait_ns").value_or(0) +
                          optional_at<double>(counters, "steal_ns").value_or(0);
      most = std::max(most, lost / worker_ns);
    }
  }
  if (most > kNoticeable) {
    side.warnings.insert(
        fmt::format("'{}' was measured on a busy machine: workers waited for a CPU for up to {:.0f}% of a step",
                    side.name, 100 * std::min(most, 1.0)));
  }
}

void add_curve(Side& side, const Json& curve, int64_t size, int64_t threads) {
  Figure knee = rate_of(member(curve, "knee"));
  if (!knee.values.empty() && knee.values.front() > 0) side.groups[{Subject::kKnee, size, threads}].add(knee);
  const Json& slo = member(curve, "slo");
  if (slo.is_null()) return;
  Figure kept = rate_of(slo);
  if (kept.values.empty() && !side.is_complete) return;
  // The search ended, and no rate kept the limit.
  if (kept.values.empty()) kept.values = {0};
  side.groups[{Subject::kSlo, size, threads, {}, text_at(slo, "limit")}].add(kept);
}

void read_bench(Side& side, const Json& document) {
  const auto& steps = document.at("steps").get_ref<const Json::array_t&>();
  for (const Json& step : steps) {
    // A search's short trials fall on rates that another run has only by chance.
    if (text_at(step, "role") != "probe") add_step(side, step);
  }
  warn_of_other_work(side, steps);
  if (!steps.empty()) {
    const int64_t threads = whole_at(steps.front(), "threads").value_or(1);
    const int64_t first_size = whole_at(steps.front(), "size_bytes").value_or(0);
    add_curve(side, document, first_size, threads);
    for (const Json& curve : list_at(document, "curves")) {
      const int64_t size = whole_at(curve, "size_bytes").value_or(0);
      if (size != first_size) add_curve(side, curve, size, threads);
    }
  }
  add_facts(side.plan, "", member(document, "plan"));
  for (const char* harmless : {"seed", "require", "repeat", "timeout_s"}) side.plan.erase(harmless);
  side.chose_its_rates = member(member(document, "plan"), "sweep_ops_per_s_per_thread") == "auto";
  add_facts(side.machine, "peer", member(member(document, "peer"), "host"));
}

void read_stat(Side& side, const Json& document) {
  for (const Subject::Kind kind : {Subject::kCounts, Subject::kMetrics}) {
    for (const Json& row : list_at(document, name_of(kSubjectKinds, kind))) {
      const auto name = row.at("name").get<std::string>();
      Group& group = side.groups[{kind}];
      if (group.find(name) != nullptr) continue;
      group.add({name, text_at(row, "unit"), better_for(name), true, is_rare_event(name), values_at(row, "value"),
                 text_at(row, "reason")});
    }
  }
  const Json& command = member(document, "command");
  std::vector<double> window = values_at(document, "window_s");
  add_facts(side.plan, "command", member(command, "words"));
  add_facts(side.plan, "target", member(document, "target"));
  if (window.empty()) return;
  if (command.is_null()) {
    side.plan["window"] = fmt::format("{:.2g} s", window.front());
    return;
  }
  window.front() *= 1e9;
  side.groups[{Subject::kCommand}].add({"elapsed", "ns", Better::kLower, true, false, window});
  const int64_t status = whole_at(command, "exit_status").value_or(0);
  side.command_failed = status != 0;
  if (side.command_failed)
    side.warnings.insert(fmt::format("the command of '{}' exited with status {}", side.name, status));
}

}  // namespace

Side read_side(const std::string& path) {
  const saved::File file(path);
  file.require({saved::Kind::kBench, saved::Kind::kStat}, "compare two results of 'bench --json', or of 'stat --json'");
  return file.read([&] {
    const Json& document = file.document();
    Side side{.name = file.name(), .kind = std::string(name_of(saved::kKinds, file.kind()))};
    const std::string status = optional_at<std::string>(document, "status").value_or("ok");
    side.is_complete = status == "ok";
    if (!side.is_complete) {
      side.warnings.insert(fmt::format("'{}' is of a run that {}; what it finished is compared", side.name,
                                       status == "interrupted" ? "was interrupted" : "failed"));
    }
    file.kind() == saved::Kind::kBench ? read_bench(side, document) : read_stat(side, document);
    for (const char* key : {"host", "link", "clock_source", "cpuid"})
      add_facts(side.machine, key, member(document, key));
    for (const char* harmless : {"host.boot_id", "peer.boot_id"}) side.machine.erase(harmless);
    return side;
  });
}

}  // namespace rackgauge::compare
