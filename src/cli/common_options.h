// Flags that several commands take.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/output_file.h"
#include "base/system_files.h"
#include "base/time.h"
#include "base/topology.h"
#include "cli/old_command.h"

namespace rackgauge::cli {

OptionGroup system_file_options();
SystemFiles system_files_from(const Arguments& arguments);

std::optional<OutputFile> output_from(const Arguments& arguments, const std::string& flag,
                                      const std::optional<FileKind>& kind);

std::filesystem::path parse_folder(const std::string& text);
uint64_t parse_count_within(std::string_view text, uint64_t lowest, uint64_t highest);
Nanos parse_time_within(std::string_view text, Nanos shortest, Nanos longest);

// A usage error that names both, if both are given.
void refuse_together(const Arguments& arguments, const std::string& one, const std::string& other, std::string hint);

}  // namespace rackgauge::cli
