#include "agent/serving/calls.h"

#include <nlohmann/json.hpp>

#include "agent/limits.h"
#include "agent/outputs/round_json.h"
#include "agent/traces/process_json.h"
#include "base/version.h"

namespace rackgauge::agent {
namespace {

using Json = nlohmann::json;

constexpr size_t kDynologsProcessLimit = 1000;
constexpr size_t kDeepestRequest = 8;
constexpr int64_t kLongestPauseS = kDay / kSecond;

Json parse(std::string_view request) {
  if (nests_deeper_than(kDeepestRequest, request)) throw Error("the request is nested too deeply");
  return Json::parse(request);
}

// Else the library would turn 1e300 or true into some integer.
int64_t whole(const Json& value) {
  if (!value.is_number_integer()) throw Error("a whole number is expected, not " + std::string(value.type_name()));
  return value.get<int64_t>();
}

int64_t whole(const Json& call, const char* key, int64_t usual) {
  return call.contains(key) && !call[key].is_null() ? whole(call[key]) : usual;
}

Selection selection_of(const Json& call) {
  Selection selection;
  const Json pids = call.value("pids", Json::array());
  if (!pids.is_array()) throw Error("pids must be a list");
  for (const Json& pid : pids) selection.pids.insert(whole(pid));
  return selection;
}

Json pids_of(std::span<const Process> processes) {
  Json pids = Json::array();
  for (const Process& process : processes) pids.push_back(process.own_pid);
  return pids;
}

Json dynolog_trace(const Json& call, ProcessTable& processes) {
  Selection selection = selection_of(call);
  if (selection.pids == std::set<int64_t>{0}) selection.pids.clear();
  selection.by_own_pids = true;
  selection.job = whole(call, "job_id", 0);
  selection.limit = std::max<int64_t>(whole(call, "process_limit", kDynologsProcessLimit), 0);
  const Triggered result = processes.trigger(selection, call.at("config").get<std::string>(), monotonic_ns());
  Json ids = Json::array();
  for (const Process& process : result.started) ids.push_back(process.waiting_id);
  return {{"processesMatched", pids_of(result.matched)},
          {"activityProfilersTriggered", pids_of(result.started)},
          {"activityProfilersBusy", result.busy},
          {"eventProfilersTriggered", Json::array()},
          {"eventProfilersBusy", 0},
          {"traceIds", ids}};
}

// Null for a call that dynolog does not have.
Json answer_dynolog(const Json& call, ProcessTable& processes, std::atomic<Nanos>& gpu_pause_end) {
  const std::string name = call.at("fn");
  try {
    if (name == "getStatus") return {{"status", 1}};
    if (name == "getVersion") return {{"version", fmt::format("rackgauge {}", kVersionText)}};
    if (name == "setKinetOnDemandRequest") return dynolog_trace(call, processes);
    if (name != "dcgmProfPause" && name != "dcgmProfResume") return nullptr;
    const int64_t pause_s = name == "dcgmProfPause" ? whole(call.at("duration_s")) : 0;
    gpu_pause_end = monotonic_ns() + std::clamp<int64_t>(pause_s, 0, kLongestPauseS) * kSecond;
    return {{"status", true}};
  } catch (const std::exception& error) {
    return {{"status", fmt::format("failed: {}", error.what())}};
  }
}

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

struct HistoryReader {
  uid_t user = 0;
  Nanos last_read = 0;
  std::unique_ptr<History::Cursor> cursor;  // Null once it has ended, or has made room.
};

// Each holds a copy of the history. So the user who has the most gives up the one that has read nothing for longest.
void make_room_for(uid_t newcomer, std::vector<std::weak_ptr<HistoryReader>>& readers) {
  std::erase_if(readers, [](const auto& reader) { return reader.expired() || !reader.lock()->cursor; });
  if (readers.size() < limits::kHistoryReaders) return;
  std::map<uid_t, size_t> counts = {{newcomer, 1}};
  for (const auto& reader : readers) ++counts[reader.lock()->user];
  const auto rank = [&](const auto& reader) {
    return std::pair(counts[reader.lock()->user], -reader.lock()->last_read);
  };
  std::ranges::max(readers, {}, rank).lock()->cursor.reset();
}

class Control {
 public:
  Control(ProcessTable& processes, const History& history, const HostInfo& host)
      : processes_(&processes), history_(&history), host_(&host) {}

  Reply operator()(std::string_view request, std::optional<uid_t> caller) {
    try {
      const Json call = parse(request);
      const std::string name = call.at("fn");
      return name == "history" ? history(call, caller.value())
                               : Reply{text_of(about_processes(name, call, caller.value()))};
    } catch (const std::exception& error) {
      return {text_of({{"error", error.what()}})};
    }
  }

 private:
  Json about_processes(const std::string& name, const Json& call, uid_t caller) const {
    Selection selection = selection_of(call);
    if (call.contains("job") && !call["job"].is_null()) selection.job = whole(call["job"]);
    if (caller != 0) selection.owner = caller;
    selection.limit = std::max<int64_t>(whole(call, "limit", limits::kProcesses), 0);
    const Nanos now = monotonic_ns();
    if (name == "processes") return {{"processes", processes_->select(selection, now)}};
    if (name == "withdraw") {
      processes_->withdraw(selection.owner, call.at("trace_ids").get<std::set<std::string>>());
      return Json::object();
    }
    if (name != "trace") throw Error(fmt::format("this agent, {}, has no call '{:.40}'", kVersionText, name));
    const Triggered result = processes_->trigger(selection, call.at("config").get<std::string>(), now);
    return {{"matched", result.matched}, {"started", result.started}};
  }

  // A line for each round in the range, and then an empty one.
  Reply history(const Json& call, uid_t caller) {
    const Nanos from = whole(call, "from_unix_ns", 0);
    const Nanos to = whole(call, "to_unix_ns", kNever);
    const auto wanted = call.value("sources", std::set<std::string>());
    make_room_for(caller, readers_);
    const auto reader = std::make_shared<HistoryReader>(
        HistoryReader{caller, monotonic_ns(), std::make_unique<History::Cursor>(history_->snapshot())});
    readers_.push_back(reader);
    return {"{}", [reader, host = host_, from, to, wanted]() -> std::optional<std::string> {
              if (!reader->cursor) return std::nullopt;
              reader->last_read = monotonic_ns();
              Round round = reader->cursor->next();
              if (round.empty()) reader->cursor.reset();
              std::erase_if(round, [&](const auto& sample) {
                return sample->unix_ns < from || sample->unix_ns > to ||
                       (!wanted.empty() && !wanted.contains(std::string(sample->source)));
              });
              if (round.empty()) return reader->cursor ? "" : "\n";
              return json_line(round, *host);
            }};
  }

  ProcessTable* processes_;
  const History* history_;
  const HostInfo* host_;
  std::vector<std::weak_ptr<HistoryReader>> readers_;
};

}  // namespace

CallServer::Handler control_calls(ProcessTable& processes, const History& history, const HostInfo& host) {
  return Control(processes, history, host);
}

CallServer::Handler dynolog_calls(ProcessTable& processes, const sources::Settings& settings) {
  return [&processes, pause_end = settings.gpu_pause_end](std::string_view request, std::optional<uid_t>) {
    const Json answer = answer_dynolog(parse(request), processes, *pause_end);
    return Reply{answer.is_null() ? "" : text_of(answer)};
  };
}

}  // namespace rackgauge::agent
