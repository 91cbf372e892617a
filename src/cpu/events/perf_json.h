// One of perf's JSON files, as far as it can be read.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace rackgauge::cpu {

// Keys are in lower case, and a value that is no string is given as its text.
using JsonEntry = std::map<std::string, std::string, std::less<>>;

// Gives each object of the file's array, or the file's one object. Throws, after the valid ones, if the file is
// damaged.
void read_perf_json(const std::filesystem::path& file, const std::function<void(JsonEntry&)>& on_entry);

// Throws if it is no plain file, cannot be read or is over the limit. A byte-order mark is dropped.
std::string read_table_file(const std::filesystem::path& file);

}  // namespace rackgauge::cpu
