#include "base/host_and_port.h"

#include <algorithm>

namespace rackgauge {

Parser<HostAndPort> parsers::host_and_port(uint16_t lowest_port) {
  return {"ADDRESS", [lowest_port](std::string_view text) {
            std::string_view host = text;
            std::string_view rest;
            if (const size_t bracket = text.find(']'); text.starts_with('[') && bracket != std::string_view::npos) {
              host = text.substr(1, bracket - 1);
              rest = text.substr(bracket + 1);
            } else if (std::ranges::count(text, ':') == 1) {
              host = text.substr(0, text.find(':'));
              rest = text.substr(host.size());
            }
            if (host.empty() || !(rest.empty() || rest.starts_with(':'))) {
              throw usage_error(fmt::format("'{}' is not a host", text),
                                "write it like node7, 192.0.2.1:18601 or [::1]:18601");
            }
            HostAndPort parsed{std::string(host)};
            if (!rest.empty()) parsed.port = count(lowest_port, UINT16_MAX).parse(rest.substr(1));
            return parsed;
          }};
}

void merge_port(std::optional<uint16_t>& port, std::optional<uint16_t> with_host, std::string_view host_option) {
  if (port && with_host && port != with_host) {
    throw usage_error(fmt::format("{} {} contradicts the port in {}", flag("--port"), *port, flag(host_option)),
                      "give the port once");
  }
  if (with_host) port = with_host;
}

}  // namespace rackgauge
