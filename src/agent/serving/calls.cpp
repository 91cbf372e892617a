#include "agent/serving/calls.h"

#include <set>

#include "agent/limits.h"
#include "agent/outputs/json_line.h"
#include "base/json/codec.h"
#include "base/version.h"

namespace rackgauge::agent {
namespace {

constexpr int64_t kLongestPauseS = kDay / kSecond;

struct DynologCall {
  std::string fn;
  RACKGAUGE_FIELDS(fn)
};

struct DynologArguments {
  std::vector<int64_t> pids;
  int64_t job_id = 0;
  int64_t process_limit = 1000;
  std::optional<std::string> config;
  std::optional<int64_t> duration_s;
  RACKGAUGE_FIELDS(pids, job_id, process_limit, config, duration_s)
};

struct DynologTraceReply {
  size_t busy = 0;
  std::vector<int64_t> triggered;
  size_t event_profilers_busy = 0;
  std::vector<int64_t> event_profilers_triggered;
  std::vector<int64_t> matched;
  std::vector<std::string> trace_ids;
  RACKGAUGE_FIELDS(keyed("activityProfilersBusy", busy), keyed("activityProfilersTriggered", triggered),
                   keyed("eventProfilersBusy", event_profilers_busy),
                   keyed("eventProfilersTriggered", event_profilers_triggered), keyed("processesMatched", matched),
                   keyed("traceIds", trace_ids))
};

template <typename Value>
const Value& required(const std::optional<Value>& argument, std::string_view key) {
  if (!argument) throw Error(fmt::format("{} is missing", key));
  return *argument;
}

std::string text_reply(const char* key, std::string text) {
  return to_json(Dictionary<std::string>{{key, std::move(text)}});
}

DynologTraceReply dynolog_trace(const DynologArguments& call, ProcessTable& processes) {
  const bool wants_all = std::ranges::all_of(call.pids, [](int64_t pid) { return pid == 0; });
  const Triggered result = processes.trigger({.pids = wants_all ? std::vector<int64_t>() : call.pids,
                                              .job = call.job_id,
                                              .limit = static_cast<size_t>(std::max<int64_t>(call.process_limit, 0)),
                                              .by_own_pids = true},
                                             required(call.config, "config"), monotonic_ns());
  DynologTraceReply reply{.busy = result.busy};
  for (const Process& process : result.matched) reply.matched.push_back(process.own_pid);
  for (const Process& process : result.started) {
    reply.triggered.push_back(process.own_pid);
    reply.trace_ids.push_back(process.waiting_id);
  }
  return reply;
}

// Empty for a call that dynolog does not have.
std::string answer_dynolog(std::string_view request, ProcessTable& processes, std::atomic<Nanos>& gpu_pause_end) {
  const std::string name = from_json<DynologCall>(request).fn;
  if (name == "getStatus") return R"({"status":1})";
  if (name == "getVersion") return text_reply("version", fmt::format("rackgauge {}", kVersionText));
  if (name != "setKinetOnDemandRequest" && name != "dcgmProfPause" && name != "dcgmProfResume") return {};
  try {
    const auto call = from_json<DynologArguments>(request);
    if (name == "setKinetOnDemandRequest") return to_json(dynolog_trace(call, processes));
    const int64_t pause_s = name == "dcgmProfPause" ? required(call.duration_s, "duration_s") : 0;
    gpu_pause_end = monotonic_ns() + std::clamp<int64_t>(pause_s, 0, kLongestPauseS) * kSecond;
    return R"({"status":true})";
  } catch (const Error& error) {
    return text_reply("status", fmt::format("failed: {}", error.what()));
  }
}

struct HistoryReader {
  uid_t user = 0;
  Nanos last_read = 0;
  std::unique_ptr<History::Cursor> cursor;  // Null once it has ended, or has made room.
};

// Each reader holds a copy of the history, so their number is limited. At the limit, the user who has the most readers
// loses the one that has been idle longest.
void make_room_for(uid_t new_user, std::vector<std::weak_ptr<HistoryReader>>& readers) {
  std::erase_if(readers, [](const auto& reader) { return reader.expired() || !reader.lock()->cursor; });
  if (readers.size() < limits::kHistoryReaders) return;
  std::map<uid_t, size_t> counts = {{new_user, 1}};
  for (const auto& reader : readers) ++counts[reader.lock()->user];
  const auto rank = [&](const auto& reader) {
    return std::pair(counts[reader.lock()->user], -reader.lock()->last_read);
  };
  std::ranges::max(readers, {}, rank).lock()->cursor.reset();
}

struct Control {
  Reply operator()(std::string_view request, std::optional<uid_t> caller) {
    try {
      const auto call = from_json<ControlRequest>(request);
      return call.fn == "history" ? history(call, caller.value())
                                  : Reply{to_json(about_processes(call, caller.value()))};
    } catch (const std::exception& error) {
      return {text_reply("error", error.what())};
    }
  }

  ControlReply about_processes(const ControlRequest& call, uid_t caller) const {
    const Selection selection{call.pids, call.job, caller == 0 ? std::nullopt : std::optional(caller),
                              static_cast<size_t>(std::max<int64_t>(call.limit.value_or(limits::kProcesses), 0))};
    const Nanos now = monotonic_ns();
    if (call.fn == "processes") return {.processes = processes.select(selection, now)};
    if (call.fn == "withdraw") {
      processes.withdraw(selection.owner, call.trace_ids);
      return {};
    }
    if (call.fn != "trace") throw Error(fmt::format("this agent, {}, has no call '{:.40}'", kVersionText, call.fn));
    const Triggered result = processes.trigger(selection, required(call.config, "config"), now);
    return {.matched = result.matched, .started = result.started};
  }

  Reply history(const ControlRequest& call, uid_t caller) {
    const std::set<std::string> wanted(call.sources.begin(), call.sources.end());
    make_room_for(caller, readers);
    const auto reader = std::make_shared<HistoryReader>(
        HistoryReader{caller, monotonic_ns(), std::make_unique<History::Cursor>(samples.snapshot())});
    readers.push_back(reader);
    return {"{}",
            [reader, &own_host = host, from = call.from_unix_ns, to = call.to_unix_ns,
             wanted]() -> std::optional<std::string> {
              if (!reader->cursor) return std::nullopt;
              reader->last_read = monotonic_ns();
              SampleBatch batch = reader->cursor->next();
              if (batch.empty()) reader->cursor.reset();
              std::erase_if(batch, [&](const auto& sample) {
                return sample->unix_ns < from || sample->unix_ns > to ||
                       (!wanted.empty() && !wanted.contains(std::string(sample->source)));
              });
              if (batch.empty()) return reader->cursor ? "" : "\n";
              return json_line(batch, own_host);
            }};
  }

  ProcessTable& processes;
  const History& samples;
  const HostInfo& host;
  std::vector<std::weak_ptr<HistoryReader>> readers;
};

}  // namespace

CallServer::Handler control_calls(ProcessTable& processes, const History& history, const HostInfo& host) {
  return Control{processes, history, host};
}

CallServer::Handler dynolog_calls(ProcessTable& processes, const sources::Settings& settings) {
  return [&processes, pause_end = settings.gpu_pause_end](std::string_view request, std::optional<uid_t>) {
    return Reply{answer_dynolog(request, processes, *pause_end)};
  };
}

}  // namespace rackgauge::agent
