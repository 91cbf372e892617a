#include "bench/control/messages.h"

#include "base/json/codec.h"
#include "base/safe_text.h"

namespace rackgauge::control {
namespace {

struct Header {
  std::string type;
  RACKGAUGE_FIELDS(type)
};

// Ping and its like have no field list.
template <typename T>
const JsonType& body_type() {
  static const JsonType kNoFields{.shape = JsonType::Shape::kStruct};
  if constexpr (std::is_empty_v<T>) {
    return kNoFields;
  } else {
    return json_type<T>();
  }
}

template <typename... Types>
Message read_message(std::string_view type, std::string_view text, std::variant<Types...> message) {
  const bool known =
      ((type == Types::kType && (read_peer_json(text, body_type<Types>(), &message.template emplace<Types>()), true)) ||
       ...);
  if (!known) throw Error(fmt::format("its type '{}' is not known", type));
  return message;
}

void check_cpus(const CpuList& cpus) {
  if (cpus.size() > kMaxCpus) throw Error("a list of CPUs is too long");
  if (!cpus.empty() && std::ranges::max(cpus) >= kMaxCpus) throw Error("a CPU's number is out of range");
}

void check_times(std::initializer_list<Nanos> times) {
  if (std::min(times) < 0) throw Error("a time is negative");
}

// What the fields' types do not rule out. Limits that depend on the run are checked where a message is used.
void check_ranges(const Message& message) {
  if (const auto* request = std::get_if<Configure>(&message); request != nullptr && request->cpus) {
    check_cpus(request->cpus->cpus);
  } else if (const auto* reply = std::get_if<Configured>(&message)) {
    check_cpus(reply->placement.client);
    check_cpus(reply->placement.server);
  } else if (const auto* step = std::get_if<BeginStep>(&message)) {
    const StepSchedule schedule = step->schedule.value_or(StepSchedule());
    check_times({step->observe_after.value_or(0), schedule.load.duration, schedule.warmup, schedule.cooldown,
                 schedule.earliest_start});
  } else if (const auto* probe = std::get_if<Probe>(&message)) {
    if (probe->reply_bytes > Probe::kMostReplyBytes) throw Error("a probe is too long");
  } else if (const auto* time = std::get_if<Time>(&message)) {
    check_times({time->monotonic_ns});
  } else if (const auto* query = std::get_if<GetStats>(&message)) {
    check_times({query->window.start, query->window.length, query->window.interval});
  }
}

}  // namespace

void check_versions(uint64_t of_client, uint64_t of_server) {
  if (of_client == of_server) return;
  throw Error(fmt::format("the server speaks protocol version {}, and the client version {}", of_server, of_client),
              fmt::format("upgrade the {}, so that both ends run the same release of rackgauge",
                          of_client < of_server ? "client" : "server"));
}

std::string encode(const Message& message) {
  return std::visit(
      []<typename T>(const T& body) {
        const std::string object = to_json(body_type<T>(), &body);
        return fmt::format(R"({{"type": "{}"{})", T::kType, std::is_empty_v<T> ? "" : ", ").append(object, 1);
      },
      message);
}

Message decode(std::string_view text) try {
  Message message = read_message(from_peer_json<Header>(text).type, text, Message());
  check_ranges(message);
  return message;
} catch (const Error& error) {
  throw Error(fmt::format("a control message is malformed: {:.200}", terminal_text(error.what())),
              "run the same release of rackgauge at both ends");
}

}  // namespace rackgauge::control
