#include "cpu/events/perf_tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "cpu/cpu_id.h"
#include "cpu/events/perf_json.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// AuthenticAMD-25-[0-9]+, or a MIDR.
bool looks_like_an_id(std::string_view pattern) {
  const size_t digit = pattern.find_first_of("0123456789");
  return digit != std::string_view::npos && (digit == 0 || pattern.find('-') < digit);
}

fs::path architecture_folder(const fs::path& root, const CpuId& id) {
  const fs::path arch = is_there(root / "arch") ? root / "arch" : root;
  if (is_there(root / "mapfile.csv")) return root;
  if (is_there(arch / "x86") || is_there(arch / "arm64")) return arch / (id.midr ? "arm64" : "x86");
  throw usage_error(fmt::format("'{}' has no folder x86 or arm64", terminal_text(root.string())),
                    "name a copy of Linux's tools/perf/pmu-events/arch");
}

class Loader {
 public:
  Loader(fs::path folder, const CpuId& id, std::span<const Pmu> pmus)
      : folder_(std::move(folder)), id_(id), pmus_(pmus) {}

  Table load() {
    const std::string name = choose_table();
    if (name.empty()) return std::move(table_);
    if (!is_there(folder_ / name)) return std::move(table_);
    table_.source = folder_ / name;
    read_folder(folder_, &Loader::add_standard);
    read_folder(folder_ / name, &Loader::add);
    if (id_.midr) read_system_tables();
    // Arm's formulas use architectural events that their own table leaves to the kernel.
    for (const auto& [key, keys] : standard_) {
      if (!keys.contains("eventname") || table_.events.contains(key)) continue;
      table_.events.emplace(key, event_from(keys, folder_))->second.listed = false;
    }
    return std::move(table_);
  }

 private:
  // perf's mapfile ends each AMD family with a catch-all, which gives some CPUs a neighbour's table.
  std::string choose_table() {
    const std::string_view ours = Model::of(id_).perf_table;
    const auto [pattern, mapped] = look_up_mapfile();
    if (mapped.empty()) return std::string(ours);
    if (!is_known_perf_table(mapped)) {
      if (!is_there(folder_ / mapped))
        table_.problems.push_back({folder_ / "mapfile.csv", pattern, "there is no folder " + mapped});
      return mapped;
    }
    CpuId impossible = id_;
    impossible.model = 0xfff;
    return !ours.empty() || (!id_.midr && impossible.matches(pattern)) ? std::string(ours) : mapped;
  }

  // The pattern and folder of the first line that matches.
  std::pair<std::string, std::string> look_up_mapfile() {
    const fs::path file = folder_ / "mapfile.csv";
    std::string text;
    const size_t earlier_problems = table_.problems.size();
    if (is_there(folder_)) noting_damage(file, "", [&] { text = read_table_file(file); });
    // A spreadsheet may have saved it, and no pattern or folder has these.
    std::erase(text, '"');
    std::ranges::replace_if(
        text, [](char letter) { return letter == ';' || letter == '\t'; }, ',');
    std::ranges::replace(text, '\r', '\n');
    std::pair<std::string, std::string> found;
    bool names_a_cpu = false;
    for (const std::string_view line : split(text, '\n')) {
      std::vector<std::string_view> fields = split(line, ',');
      // Whatever does not start like an id is a header, a title or a comment.
      const std::string pattern(fields.front());
      if (pattern.starts_with('#') || (fields.size() < 3 && pattern.find_first_of("0123456789") == std::string::npos) ||
          pattern.empty())
        continue;
      names_a_cpu |= fields.size() >= 3 && looks_like_an_id(pattern);
      noting_damage(file, pattern, [&] {
        if (!id_.matches(pattern)) return;
        if (fields.size() < 3 || fields[2].empty()) throw Error("its line names no folder");
        found = {pattern, std::string(fields[2])};
      });
      if (!found.second.empty()) break;
    }
    if (found.second.empty() && !names_a_cpu && is_there(file) && table_.problems.size() == earlier_problems)
      table_.problems.push_back({file, "", "no line has a CPU's id, a version and a folder, in that order"});
    return found;
  }

  // Those of a chip's other PMUs, each entry of which says what it is compatible with.
  void read_system_tables() {
    for (const std::string& maker : names_in(folder_)) {
      for (const std::string& chip : names_in(folder_ / maker))
        read_folder(folder_ / maker / chip / "sys", &Loader::add);
    }
  }

  void read_folder(const fs::path& folder, void (Loader::*take)(JsonEntry&, const fs::path&)) {
    for (const std::string& name : names_in(folder)) {
      if (!to_lower(name).ends_with(".json") || name.starts_with('.')) continue;
      const fs::path file = folder / name;
      noting_damage(file, "", [&] { read_perf_json(file, [&](JsonEntry& keys) { (this->*take)(keys, file); }); });
    }
  }

  void add_standard(JsonEntry& keys, const fs::path& /*file*/) {
    const auto name = keys.find(keys.contains("eventname") ? "eventname" : "metricname");
    if (name != keys.end()) standard_[to_lower(name->second)] = keys;
  }

  void add(JsonEntry& keys, const fs::path& file) {
    if (file.filename() == "metricgroups.json") return table_.group_descriptions.insert(keys.begin(), keys.end());
    if (keys.contains("archstdevent")) {
      const auto standard = standard_.find(to_lower(keys["archstdevent"]));
      if (standard == standard_.end()) {
        return table_.problems.push_back(
            {file, keys["archstdevent"], "ArchStdEvent names nothing in the architecture's own files"});
      }
      keys.insert(standard->second.begin(), standard->second.end());
    }
    if (keys.contains("compat")) {
      bool here = false;
      noting_damage(file, keys["eventname"], [&] {
        const std::string kind = pmu_of_unit(keys["unit"]);
        here = std::ranges::any_of(pmus_, [&](const Pmu& pmu) {
          return pmu.answers_to(kind.empty() ? "cpu" : kind) && is_compatible(pmu, keys["compat"]);
        });
      });
      if (!here) return;
    }
    const auto named = [&](const char* key) { return keys.contains(key) && !keys[key].empty(); };
    if (named("eventname")) table_.events.emplace(to_lower(keys["eventname"]), event_from(keys, file));
    if (named("metricname")) table_.metrics.emplace(to_lower(keys["metricname"]), metric_from(keys, file));
    if (keys.contains("countersnumgeneric")) {
      const std::string pmu = pmu_of_unit(keys["unit"]);
      table_.pmus[pmu.empty() ? "cpu" : pmu].counters = whole_number(keys["countersnumgeneric"]).value_or(0);
    }
  }

  void noting_damage(const fs::path& file, const std::string& entry, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      table_.problems.push_back({file, entry, error.what()});
    }
  }

  fs::path folder_;
  const CpuId& id_;
  std::span<const Pmu> pmus_;
  std::map<std::string, JsonEntry> standard_;
  Table table_;
};

}  // namespace

Table load_perf_table(const fs::path& root, const CpuId& id, std::span<const Pmu> pmus) {
  return Loader(architecture_folder(root, id), id, pmus).load();
}

bool is_compatible(const Pmu& pmu, const std::string& pattern) {
  return pattern.empty() || matches_whole(pattern, pmu.read("identifier"));
}

}  // namespace rackgauge::cpu
