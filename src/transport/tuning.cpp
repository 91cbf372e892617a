#include "transport/tuning.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "base/names.h"

namespace rackgauge {
namespace {

std::string within_range(const Knob& knob, uint64_t value, std::string_view text) {
  if (value >= knob.lowest && value <= knob.highest) return std::to_string(value);
  throw usage_error(fmt::format("{} is out of range", text),
                    knob.value == "TIME" ? "use at most 1h" : fmt::format("use {} to {}", knob.lowest, knob.highest));
}

// One spelling for each value, which reads back as itself.
std::string normalised(const Knob& knob, std::string_view text) {
  if (knob.value.empty()) return {};
  if (knob.value == "N") return within_range(knob, parse_count(text), text);
  if (knob.value == "BYTES") return within_range(knob, parse_size(text), text);
  if (knob.value == "TIME") return within_range(knob, parse_time(text), text) + "ns";
  std::string word(trim(text));
  if (knob.value == "NAME") return word;
  if (knob.value == "IP") {
    in6_addr address{};
    if (inet_pton(AF_INET, word.c_str(), &address) == 1 || inet_pton(AF_INET6, word.c_str(), &address) == 1)
      return word;
    throw usage_error(fmt::format("'{}' is not an IP address", text), "write it like 192.0.2.1");
  }
  for (const std::string_view choice : split(knob.value, '|')) {
    if (choice == to_lower(word)) return std::string(choice);
  }
  throw usage_error(fmt::format("'{}' is not known", text), fmt::format("choose from {}", knob.value));
}

}  // namespace

void Tuning::set(std::string_view name, std::string_view text) {
  const Knob& knob = find_named(kKnobs, name);
  values_[std::string(knob.name)] = normalised(knob, text);
}

std::string Tuning::text(KnobName knob, std::string_view otherwise) const {
  const auto found = values_.find(knob.text);
  return std::string(found == values_.end() ? otherwise : found->second);
}

std::optional<uint64_t> Tuning::number(KnobName knob) const {
  return has(knob) ? std::optional<uint64_t>(std::stoull(text(knob))) : std::nullopt;
}

Tuning Tuning::for_peer() const {
  Tuning theirs = *this;
  const auto take = [&](KnobName to, KnobName from) {
    theirs.values_.erase(std::string(to.text));
    if (has(from)) theirs.set(to.text, text(from));
  };
  take("ib-port", "peer-ib-port");
  take("gid-index", "peer-gid-index");
  take("eid-index", "peer-eid-index");
  take("source-ip", "dest-ip");
  take("dest-ip", "source-ip");
  return theirs;
}

void Tuning::adopt_local_knobs(const Tuning& own) {
  // The other end has no say in how much memory this one sets aside.
  for (const KnobName knob :
       std::to_array<KnobName>({"huge-pages", "align", "completion-depth", "receive-depth", "receive-list"}))
    values_.erase(std::string(knob.text));
  for (const KnobName knob : std::to_array<KnobName>({"ib-port",
                                                      "gid-index",
                                                      "eid-index",
                                                      "source-ip",
                                                      "dest-ip",
                                                      "dscp",
                                                      "vlan",
                                                      "priority",
                                                      "tclass",
                                                      "service-level",
                                                      "hop-limit",
                                                      "huge-pages",
                                                      "align",
                                                      "on-demand-paging",
                                                      "strict-ordering",
                                                      "lock-free",
                                                      "inline-completions",
                                                      "completion-depth",
                                                      "receive-depth",
                                                      "receive-list",
                                                      "mtu",
                                                      "library-log"})) {
    if (own.has(knob)) set(knob.text, own.text(knob));
  }
}

}  // namespace rackgauge
