#include "transport/options.h"

#include <arpa/inet.h>

#include "memory/location.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

std::string within_range(const TransportOption& option, uint64_t value, std::string_view text) {
  if (value >= option.lowest && value <= option.highest) return std::to_string(value);
  throw usage_error(
      fmt::format("{} is out of range", text),
      option.placeholder == "TIME" ? "use at most 1h" : fmt::format("use {} to {}", option.lowest, option.highest));
}

// One spelling for each value, which reads back as itself.
std::string normalised(const TransportOption& option, std::string_view text) {
  if (option.placeholder.empty()) return {};
  if (option.placeholder == "N") return within_range(option, parse_count(text), text);
  if (option.placeholder == "BYTES") return within_range(option, parse_size(text), text);
  if (option.placeholder == "TIME") return within_range(option, parse_time(text), text) + "ns";
  std::string word(trim(text));
  if (option.placeholder == "NAME") return word;
  if (option.placeholder == "MEMORY") return memory::Location::parse(word).to_string();
  if (option.placeholder == "IP") {
    in6_addr address{};
    if (inet_pton(AF_INET, word.c_str(), &address) == 1 || inet_pton(AF_INET6, word.c_str(), &address) == 1)
      return word;
    throw usage_error(fmt::format("'{}' is not an IP address", text), "write it like 192.0.2.1");
  }
  for (const std::string_view choice : split(option.placeholder, '|')) {
    if (choice == to_lower(word)) return std::string(choice);
  }
  throw usage_error(fmt::format("'{}' is not known", text), fmt::format("choose from {}", option.placeholder));
}

const TransportOption& declared(std::string_view name) {
  const TransportOption* const option = find_transport_option(name);
  if (option == nullptr) throw std::logic_error(fmt::format("no transport has the option {}", name));
  return *option;
}

}  // namespace

void TransportOptions::set(std::string_view name, std::string_view text) {
  const TransportOption* const option = find_transport_option(name);
  if (option == nullptr) {
    throw usage_error(fmt::format("'{}' is not known", name), "run the same release of rackgauge at both ends");
  }
  const std::string value = normalised(*option, text);
  // Every transport has host memory, so asking for it sets nothing that one could refuse.
  if (option->placeholder == "MEMORY" && value == "host") {
    values_.erase(std::string(name));
  } else {
    values_[std::string(name)] = value;
  }
}

bool TransportOptions::has(std::string_view name) const { return values_.contains(declared(name).name); }

std::string TransportOptions::text(std::string_view name, std::string_view otherwise) const {
  return has(name) ? values_.find(name)->second : std::string(otherwise);
}

std::optional<uint64_t> TransportOptions::number(std::string_view name) const {
  return has(name) ? std::optional<uint64_t>(std::stoull(text(name))) : std::nullopt;
}

TransportOptions TransportOptions::only(unsigned traits) const {
  TransportOptions chosen = *this;
  std::erase_if(chosen.values_, [&](const auto& entry) { return !declared(entry.first).has(traits); });
  return chosen;
}

TransportOptions TransportOptions::for_peer() const {
  TransportOptions theirs = *this;
  for (const TransportOption* option : all_transport_options()) {
    if (option->peer_twin.empty()) continue;
    theirs.values_.erase(std::string(option->name));
    if (has(option->peer_twin)) theirs.set(option->name, text(option->peer_twin));
  }
  return theirs;
}

void TransportOptions::adopt_own_end(const TransportOptions& own) {
  std::erase_if(values_, [](const auto& entry) { return declared(entry.first).has(TransportOption::kSizesMemory); });
  for (const auto& [name, value] : own.values_) {
    if (declared(name).scope == Scope::kOwnEnd) values_[name] = value;
  }
}

std::span<const TransportOption> dscp_option() {
  static constexpr TransportOption kDscp{"dscp",
                                         "N",
                                         "Mark the data of both directions with this DSCP; for urma, with --uboe (0)",
                                         0,
                                         63,
                                         Scope::kOwnEnd,
                                         TransportOption::kChoosesPath};
  return {&kDscp, 1};
}

std::string spell_flags(std::string_view message) {
  std::string spelt;
  for (size_t start = message.find("--"); start != std::string_view::npos; start = message.find("--")) {
    const size_t end = std::min(message.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", start), message.size());
    spelt.append(message.substr(0, start)).append(flag(message.substr(start, end - start)));
    message.remove_prefix(end);
  }
  return spelt.append(message);
}

void refuse_if(bool wrong, std::string_view cause, std::string_view hint) {
  if (wrong) throw usage_error(spell_flags(cause), spell_flags(hint));
}

void add_transport_options(Options& options, TransportOptions& values, unsigned without_traits) {
  for (const TransportOption* option : all_transport_options()) {
    if (option->has(without_traits)) continue;
    options.group("Tuning for " + transports_that_take(*option), option->scope, Prominence::kRare);
    options
        .add_action(fmt::format("--{}", option->name), std::string(option->placeholder), std::string(option->help),
                    [&values, option](std::string_view text) { values.set(option->name, text); })
        .value = [&values, option] {
      return option->placeholder.empty() && values.has(option->name) ? "true" : values.text(option->name);
    };
  }
}

}  // namespace rackgauge
