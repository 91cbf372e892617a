#include "cli/common_options.h"

#include <algorithm>
#include <limits>

#include "base/units.h"

namespace rackgauge::cli {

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

void refuse_together(const Arguments& arguments, const std::string& one, const std::string& other, std::string hint) {
  if (arguments.has(one) && arguments.has(other)) {
    throw usage_error(fmt::format("{} cannot be combined with {}", one, other), std::move(hint));
  }
}

}  // namespace rackgauge::cli
