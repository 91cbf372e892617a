#include "base/host_option.h"

#include <arpa/inet.h>

#include <algorithm>

namespace rackgauge {
namespace {

constexpr std::string_view kDigitsAndDots = "0123456789.";
constexpr std::string_view kUrlMark = "://";
constexpr std::string_view kSshScheme = "ssh://";

// A host that is copied from a page or a chat may come with a no-break or a zero-width space.
std::string_view without_blanks(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    text = trim(text);
    for (const std::string_view blank : {"\u00a0", "\u200b"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

// Whether it is one word, which no program would take for a flag.
bool is_plain_word(std::string_view text, std::string_view forbidden) {
  return !text.empty() && !text.starts_with('-') && text.find_first_of(forbidden) == std::string_view::npos &&
         std::ranges::none_of(text, [](unsigned char letter) { return letter <= ' ' || letter == 0x7f; });
}

bool is_numeric_ipv4(std::string_view host) { return host.find_first_not_of(kDigitsAndDots) == std::string_view::npos; }

// What was copied along with a host is never passed over: a URL's port is another service's, and a prefix may be a
// whole network.
void refuse_more_than_a_host(std::string_view text) {
  const auto refusal = [&](std::string_view what, std::string_view host) {
    return usage_error(fmt::format("'{}' {}", text, what),
                       fmt::format("give the host alone, like {}", host.empty() ? "node7" : host));
  };
  const auto after_user = [](std::string_view words) { return words.substr(words.rfind('@') + 1); };
  if (const size_t mark = text.find(kUrlMark); mark != std::string_view::npos) {
    std::string_view host = text.substr(mark + kUrlMark.size());
    host = after_user(host.substr(0, host.find_first_of("/?#")));
    throw refusal("is a URL", host.substr(0, host.starts_with('[') ? host.find(']') + 1 : host.find(':')));
  }
  if (const size_t slash = text.find('/'); slash != std::string_view::npos) {
    const bool is_prefix = parse_number<uint8_t>(text.substr(slash + 1)).has_value();
    throw refusal(is_prefix ? "ends in a network's prefix length (CIDR)" : "has a path", text.substr(0, slash));
  }
  if (text.find('@') != std::string_view::npos)
    throw refusal("includes a user name, which is only for ssh", after_user(text));
}

// A final dot is DNS's root. An address has none, and /etc/hosts and ssh_config know a short name without it.
std::string_view without_idle_dot(std::string_view host) {
  if (!host.ends_with('.')) return host;
  const std::string_view bare = host.substr(0, host.size() - 1);
  if (bare.ends_with('.')) return host;
  return is_numeric_ipv4(bare) || bare.find('.') == std::string_view::npos ? bare : host;
}

HostAndPort parse_host_and_port(std::string_view typed, uint16_t lowest_port) {
  const std::string_view text = without_blanks(typed);
  refuse_more_than_a_host(text);
  std::string_view host = text;
  std::string_view rest;
  if (const size_t bracket = text.find(']'); text.starts_with('[') && bracket != std::string_view::npos) {
    host = text.substr(1, bracket - 1);
    rest = text.substr(bracket + 1);
  } else if (std::ranges::count(text, ':') == 1 || text.find(':', text.find('%')) != std::string_view::npos) {
    // No interface has a colon in its name, so one after a zone starts the port even without brackets.
    host = text.substr(0, text.rfind(':'));
    rest = text.substr(host.size());
  }
  HostAndPort parsed{std::string(without_idle_dot(without_blanks(host)))};
  if (!is_plain_word(parsed.host, "[],;*'\"<>") || !(rest.empty() || rest.starts_with(':'))) {
    throw usage_error(fmt::format("'{}' is not a host", text),
                      "give one name or address, like node7, 192.0.2.1:18601 or [::1]:18601");
  }
  // The C library would read 192.168.001.010 as octal, and so reach another host.
  if (in_addr ignored{}; is_numeric_ipv4(parsed.host) && std::ranges::count(parsed.host, '.') >= 3 &&
                         inet_pton(AF_INET, parsed.host.c_str(), &ignored) != 1) {
    throw usage_error(fmt::format("'{}' is not an IPv4 address", parsed.host),
                      "write four numbers of 0 to 255 without leading zeros, and any port after a colon");
  }
  if (rest.empty()) return parsed;
  try {
    parsed.port = parsers::count(lowest_port, UINT16_MAX).parse(rest.substr(1));
  } catch (const Error&) {
    throw usage_error(fmt::format("the port of '{}' is not a number, or out of range", text),
                      fmt::format("use {} to {}", lowest_port, UINT16_MAX));
  }
  return parsed;
}

}  // namespace

Parser<HostAndPort> parsers::host_and_port(uint16_t lowest_port) {
  return {"ADDRESS", [lowest_port](std::string_view text) { return parse_host_and_port(text, lowest_port); }};
}

SshTarget parse_ssh_target(std::string_view typed) {
  std::string_view text = without_blanks(typed);
  const bool is_uri = text.starts_with(kSshScheme);
  if (is_uri) text.remove_prefix(kSshScheme.size());
  if (is_uri && text.ends_with('/')) text.remove_suffix(1);
  // As in ssh, the last '@' ends the user's name, which may have one of its own.
  const bool is_url = text.find(kUrlMark) != std::string_view::npos;
  const std::string_view user = text.substr(0, is_url ? 0 : text.rfind('@') + 1);
  if (user == "@" || (!user.empty() && !is_plain_word(user, ":/")))
    throw usage_error(fmt::format("'{}' does not start with a user name", text), "write it like root@node7");
  const HostAndPort server = parse_host_and_port(text.substr(user.size()), 1);
  if (is_uri) return {{server.host}, fmt::format("{}{}", kSshScheme, text)};
  return {server, fmt::format("{}{}", user, server.host)};
}

void merge_port(std::optional<uint16_t>& port, std::optional<uint16_t> with_host, std::string_view host_option) {
  if (port && with_host && port != with_host) {
    throw usage_error(fmt::format("{} {} contradicts the port in {}", flag("--port"), *port, flag(host_option)),
                      "give the port once");
  }
  if (with_host) port = with_host;
}

}  // namespace rackgauge
