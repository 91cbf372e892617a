#include "cli/common_options.h"

#include <algorithm>
#include <limits>

#include "base/units.h"
#include "bench/control/auth.h"
#include "bench/limits.h"
#include "bench/workload.h"

namespace rackgauge::cli {
namespace {

uint16_t parse_port(std::string_view text, uint16_t lowest) {
  return parse_count_within(text, lowest, std::numeric_limits<uint16_t>::max());
}

HostAndPort parse_host_and_port(std::string_view text, uint16_t lowest_port) {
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
    throw usage_error(fmt::format("'{}' is not a host", text), "write it like node7, 192.0.2.1:18601 or [::1]:18601");
  }
  return {std::string(host), rest.empty() ? std::nullopt : std::optional(parse_port(rest.substr(1), lowest_port))};
}

}  // namespace

std::filesystem::path parse_folder(const std::string& text) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(text, ignored)) {
    throw usage_error(fmt::format("'{}' is not a folder", text), "name a folder that exists");
  }
  return text;
}

OptionGroup system_file_options() {
  return {"Stand-ins",
          {{"--sysfs", "DIR", "Read this in place of /sys"}, {"--procfs", "DIR", "Read this in place of /proc"}}};
}

SystemFiles system_files_from(const Arguments& arguments) {
  const SystemFiles real;
  return {.sysfs = arguments.get("--sysfs", parse_folder).value_or(real.sysfs),
          .procfs = arguments.get("--procfs", parse_folder).value_or(real.procfs)};
}

CpuList cpus_from(const Arguments& arguments, const std::string& flag, const Topology& topology) {
  const auto parse = [&](std::string_view text) {
    CpuList cpus = parse_cpu_list(text);
    const CpuList permitted = topology.permitted();
    for (const unsigned cpu : cpus) {
      if (std::ranges::find(permitted, cpu) == permitted.end()) {
        throw usage_error(fmt::format("CPU {} is not available here", cpu),
                          "choose from " + format_cpu_list(permitted));
      }
    }
    return cpus;
  };
  return arguments.get(flag, parse).value_or(CpuList());
}

std::string token_from(const Arguments& arguments) {
  return arguments.get("--token-file", control::read_token_file).value_or("");
}

Nanos timeout_from(const Arguments& arguments) {
  const auto parse = [](std::string_view text) {
    return parse_time_within(text, limits::kMinTimeout, limits::kMaxTimeout);
  };
  return arguments.get("--timeout", parse).value_or(kDefaultTimeout);
}

std::optional<OutputFile> output_from(const Arguments& arguments, const std::string& flag,
                                      const std::optional<FileKind>& kind) {
  std::optional<OutputFile> output =
      arguments.get(flag, [](const std::string& name) { return OutputFile(name, std::nullopt); });
  if (!output || !kind) return output;
  // Before the kind, whose remedy is to remove the file.
  for (const std::string other : {"--json", "--csv", "--hlog", "--html", "--token-file", "--config"}) {
    if (other != flag && arguments.has(other) && output->is_same_as(*arguments.text(other)))
      throw usage_error(fmt::format("{} and {} name the same file", flag, other), "give each its own");
  }
  output->check_kind(*kind);
  return output;
}

uint64_t parse_count_within(std::string_view text, uint64_t lowest, uint64_t highest) {
  const uint64_t count = parse_count(text);
  if (count < lowest || count > highest) {
    throw usage_error(fmt::format("{} is out of range", text), fmt::format("use {} to {}", lowest, highest));
  }
  return count;
}

Nanos parse_time_within(std::string_view text, Nanos shortest, Nanos longest) {
  const Nanos time = parse_time(text);
  if (time < shortest || time > longest) {
    throw usage_error(fmt::format("{} is out of range", text),
                      fmt::format("use {} to {}", format_time(shortest), format_time(longest)));
  }
  return time;
}

HostAndPort host_and_port_from(const Arguments& arguments, const std::string& host_argument, uint16_t lowest_port) {
  HostAndPort given =
      arguments.get(host_argument, [&](std::string_view text) { return parse_host_and_port(text, lowest_port); })
          .value_or(HostAndPort());
  const std::optional<uint16_t> port =
      arguments.get("--port", [&](std::string_view text) { return parse_port(text, lowest_port); });
  if (port && given.port && port != given.port) {
    throw usage_error(fmt::format("--port {} contradicts the port in {}", *port, host_argument), "give the port once");
  }
  if (port) given.port = port;
  return given;
}

void refuse_together(const Arguments& arguments, const std::string& one, const std::string& other, std::string hint) {
  if (arguments.has(one) && arguments.has(other)) {
    throw usage_error(fmt::format("{} cannot be combined with {}", one, other), std::move(hint));
  }
}

}  // namespace rackgauge::cli
