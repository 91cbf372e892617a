#include "bench/control/messages.h"

#include <array>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/safe_text.h"
#include "transport/registry.h"

namespace rackgauge::control {
namespace {

using nlohmann::json;

constexpr size_t kMaxNesting = 8;

// In the order of Message's alternatives.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"challenge", "hello", "join", "welcome", "configure", "configured", "blob", "begin_step", "ping", "status",
     "end_step", "step_ended", "note", "goodbye", "failure", "time", "review", "reviewed"});
static_assert(kTypeNames.size() == std::variant_size_v<Message>);

// Each message lists its fields once, for both directions.
// clang-format off
void fields(auto& f, Challenge& m) { f("version", m.version); f("nonce", m.nonce); f("needs_token", m.needs_token); }
void fields(auto& f, Hello& m) { f("version", m.version); f("nonce", m.nonce); f("proof", m.proof); }
void fields(auto& f, Join& m) { f("run", m.run); f("proof", m.proof); }
void fields(auto& f, Welcome& m) { f("run", m.run); f("proof", m.proof); f("host", m.host); }
void fields(auto& f, Configure& m) { f("workload", m.workload); f("cpus", m.cpus); f("device", m.device); f("test", m.test); }
void fields(auto& f, Configured& m) { f("client_cpus", m.placement.client); f("server_cpus", m.placement.server); }
void fields(auto& f, Blob& m) { f("text", m.text); }
void fields(auto& f, BeginStep& m) { f("size_bytes", m.traffic.size); f("signal_every", m.traffic.signal_every); f("offer", m.offer); f("observe_after_ns", m.observe_after); }
void fields(auto& /*f*/, Ping& /*m*/) {}
void fields(auto& f, Status& m) { f("crowded", m.oversubscribed); f("holding", m.holding); f("generating", m.generating); }
void fields(auto& /*f*/, EndStep& /*m*/) {}
void fields(auto& f, StepEnded& m) { f("served_ops", m.served); f("measurement_bytes", m.measurement_bytes); }
void fields(auto& f, Note& m) { f("text", m.text); }
void fields(auto& /*f*/, Goodbye& /*m*/) {}
void fields(auto& f, Failure& m) { f("cause", m.cause); f("hint", m.hint); f("interrupted", m.interrupted); f("code", m.code); }
void fields(auto& f, Time& m) { f("monotonic_ns", m.monotonic); }
void fields(auto& f, GetStats& m) {
  f("start_ns", m.window.start); f("length_ns", m.window.length); f("interval_ns", m.window.interval);
  f("intervals", m.window.intervals);
}
void fields(auto& f, StatsReply& m) { f("bytes", m.bytes); }
void fields(auto& f, Pacing& m) { f("ops_per_s", m.rate); f("arrival", m.arrival); f("seed", m.seed); }
void fields(auto& f, StepSchedule& m) {
  f("pacing", m.load.pacing); f("duration_ns", m.load.duration); f("ops", m.load.ops); f("timed", m.load.timed);
  f("warmup_ns", m.warmup); f("cooldown_ns", m.cooldown); f("earliest_start_ns", m.earliest_start);
}
void fields(auto& f, CpuRequest& m) { f("cpus", m.cpus); f("exact", m.exact); }
void fields(auto& f, HostInfo& m) {
  f("name", m.name); f("boot_id", m.boot_id); f("kernel", m.kernel); f("architecture", m.architecture);
}
void fields(auto& f, Workload& m) {
  f("transport", m.transport); f("op", m.op); f("max_size_bytes", m.max_size); f("threads", m.threads);
  f("depth", m.depth); f("verify", m.verify); f("wait", m.wait); f("timeout_ns", m.timeout);
  f("bidirectional", m.bidirectional); f("tuning", m.tuning); f("metrics", m.metrics);
}
// clang-format on

template <typename T>
constexpr bool kIsOptional = false;
template <typename T>
constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T>
json write(T& value) {
  if constexpr (kIsOptional<T>) {
    return value ? write(*value) : json();
  } else if constexpr (std::is_same_v<T, const Transport*>) {
    return value == nullptr ? json() : json(value->name);
  } else if constexpr (std::is_same_v<T, Op>) {
    return name_of(kOps, value);
  } else if constexpr (std::is_same_v<T, WaitMode>) {
    return name_of(kWaitModes, value);
  } else if constexpr (std::is_same_v<T, Arrival>) {
    return value.to_string();
  } else if constexpr (std::is_same_v<T, TransportOptions>) {
    return value.values();
  } else if constexpr (std::is_constructible_v<json, T>) {
    return value;
  } else {
    json object = json::object();
    const auto put = [&](const char* key, auto& field) { object[key] = write(field); };
    fields(put, value);
    return object;
  }
}

// The library would wrap or truncate a number that does not fit.
uint64_t whole_number(const json& source, uint64_t largest) {
  if (!source.is_number_unsigned() || source.get<uint64_t>() > largest) throw Error("a number is out of range");
  return source.get<uint64_t>();
}

template <typename T>
void read(const json& source, T& value) {
  if constexpr (kIsOptional<T>) {
    if (!source.is_null()) read(source, value.emplace());
  } else if constexpr (std::is_same_v<T, const Transport*>) {
    if (!source.is_null()) value = &find_named(transports(), source.get<std::string>());
  } else if constexpr (std::is_same_v<T, Op>) {
    value = find_named(kOps, source.get<std::string>()).value;
  } else if constexpr (std::is_same_v<T, WaitMode>) {
    value = find_named(kWaitModes, source.get<std::string>()).value;
  } else if constexpr (std::is_same_v<T, Arrival>) {
    value = Arrival::parse(source.get<std::string>());
  } else if constexpr (std::is_same_v<T, TransportOptions>) {
    for (const auto& knob : source.items())
      value.set(knob.key(), terminal_text(knob.value().template get<std::string>()));
  } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, double>) {
    value = source.get<T>();
  } else if constexpr (std::is_integral_v<T>) {
    value = static_cast<T>(whole_number(source, std::numeric_limits<T>::max()));
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = terminal_text(source.get<std::string>());
  } else if constexpr (std::is_same_v<T, CpuList>) {
    if (source.size() > kMaxCpus) throw Error("a list of CPUs is too long");
    for (const json& cpu : source) value.push_back(whole_number(cpu, kMaxCpus - 1));
  } else {
    // A key that is left out keeps its default, so that a later release can add some.
    const auto get = [&](const char* key, auto& field) {
      if (source.contains(key)) read(source[key], field);
    };
    fields(get, value);
  }
}

template <size_t kIndex = 0>
Message blank_message(std::string_view type) {
  if constexpr (kIndex == kTypeNames.size()) {
    throw Error(fmt::format("its type '{}' is not known", type));
  } else {
    return type == kTypeNames[kIndex] ? Message(std::in_place_index<kIndex>) : blank_message<kIndex + 1>(type);
  }
}

}  // namespace

std::string encode(const Message& message) {
  json object = std::visit([](auto copy) { return write(copy); }, message);
  object["type"] = kTypeNames[message.index()];
  return object.dump(-1, ' ', false, json::error_handler_t::replace);
}

Message decode(std::string_view text) {
  constexpr size_t kLongestReason = 200;
  try {
    if (nests_deeper_than(kMaxNesting, text)) throw Error("it is nested too deeply");
    const json object = json::parse(text);
    Message message = blank_message(object.at("type").get<std::string>());
    std::visit([&](auto& alternative) { read(object, alternative); }, message);
    return message;
  } catch (const std::exception& exception) {
    throw Error("a control message makes no sense: " +
                    terminal_text(std::string_view(exception.what()).substr(0, kLongestReason)),
                "run the same release of rackgauge at both ends");
  }
}

}  // namespace rackgauge::control
