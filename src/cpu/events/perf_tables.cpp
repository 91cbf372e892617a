// Linux's tools/perf/pmu-events/arch, read at run time.

#include <fmt/format.h>

#include <algorithm>

#include "base/safe_text.h"
#include "cpu/events/catalog.h"
#include "cpu/events/perf_json.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

using Pair = Named<std::string_view>;
using GroupConstraint = MetricEntry::GroupConstraint;

constexpr auto kTermKeys = std::to_array<Pair>({{"UMask", "umask"},
                                                {"CounterMask", "cmask"},
                                                {"Invert", "inv"},
                                                {"EdgeDetect", "edge"},
                                                {"AnyThread", "any"},
                                                {"PortMask", "ch_mask"},
                                                {"FCMask", "fc_mask"},
                                                {"NodeType", "type"},
                                                {"RdWrMask", "rdwrmask"},
                                                {"EnAllCores", "enallcores"},
                                                {"EnAllSlices", "enallslices"},
                                                {"SliceId", "sliceid"},
                                                {"ThreadMask", "threadmask"}});

constexpr auto kUnits = std::to_array<Pair>({{"", ""},
                                             {"core", ""},
                                             {"cpu", ""},
                                             {"l3pmc", "amd_l3"},
                                             {"dfpmc", "amd_df"},
                                             {"umcpmc", "amd_umc"},
                                             {"cbo", "uncore_cbox"},
                                             {"sbo", "uncore_sbox"},
                                             {"qpi ll", "uncore_qpi"},
                                             {"upi ll", "uncore_upi"},
                                             {"imph-u", "uncore_arb"}});

// Intel lists these under a fixed counter's code. perf asks for the general event, which may run on any counter.
constexpr auto kFixedEvents = std::to_array<Pair>({{"inst_retired.any", "event=0xc0"},
                                                   {"inst_retired.any_p", "event=0xc0"},
                                                   {"cpu_clk_unhalted.thread", "event=0x3c"},
                                                   {"cpu_clk_unhalted.core", "event=0x3c"},
                                                   {"cpu_clk_unhalted.thread_any", "event=0x3c,any=1"},
                                                   {"cpu_clk_unhalted.ref", "umask=0x03"}});

constexpr auto kExtraRegisters = std::to_array<Named<uint64_t>>(
    {{"offcore_rsp", 0x1a6}, {"offcore_rsp", 0x1a7}, {"ldlat", 0x3f6}, {"frontend", 0x3f7}});

constexpr auto kConstraints =
    std::to_array<Named<GroupConstraint>>({{"no_group_events", GroupConstraint::kAlways},
                                           {"no_group_events_nmi", GroupConstraint::kWithWatchdog},
                                           {"no_nmi_watchdog", GroupConstraint::kWithWatchdog},
                                           {"no_group_events_smt", GroupConstraint::kWithSmt}});

template <typename Rows>
auto value_for(const Rows& rows, std::string_view name) {
  const auto row = std::ranges::find(rows, name, &Rows::value_type::name);
  return row == rows.end() ? std::nullopt : std::optional(row->value);
}

// The name that a "Unit" has in sysfs, without the instance's number.
std::string pmu_of_unit(std::string_view unit) {
  const std::string lower = to_lower(unit);
  return std::string(value_for(kUnits, lower).value_or(lower));
}

class Keys {
 public:
  Keys(const JsonEntry& keys, Entry& entry) : keys_(keys), entry_(entry) {}

  std::string text(std::string_view key) const {
    const auto found = keys_.find(to_lower(key));
    return found == keys_.end() ? "" : found->second;
  }

  // The first, where there is a list.
  uint64_t number(std::string_view key) const {
    const std::string value = text(key);
    const std::optional<uint64_t> first = value.empty() ? 0 : whole_number(split(value, ',').front());
    if (!first) entry_.damage = fmt::format("{} is '{:.80}', which is not a number of up to 64 bits", key, value);
    return first.value_or(0);
  }

  // A number, and whatever is glued to it.
  std::pair<std::optional<double>, std::string> quantity(std::string_view key) const {
    const std::string value = text(key);
    if (value.empty()) return {};
    double number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc())
      entry_.damage = fmt::format("{} is '{:.80}', which does not start with a number", key, value);
    return {number, std::string(trim(end))};
  }

  void read_common(std::string_view name_key, const std::string& file) const {
    entry_.name = text(name_key);
    entry_.file = file;
    entry_.description = text("BriefDescription");
    if (entry_.description.empty()) entry_.description = text("PublicDescription");
    entry_.pmu = pmu_of_unit(text("Unit"));
    const auto [scale, unit] = quantity("ScaleUnit");
    entry_.scale = scale.value_or(1);
    entry_.unit = unit;
  }

 private:
  const JsonEntry& keys_;
  Entry& entry_;
};

// In this and metric_from(), a key whose value makes no sense sets the entry's `damage`.
EventEntry event_from(const JsonEntry& keys, const std::string& file) {
  EventEntry event;
  const Keys key(keys, event);
  key.read_common("EventName", file);
  event.compatible = key.text("Compat");
  event.per_package = key.number("PerPkg") != 0;
  event.deprecated = key.number("Deprecated") != 0;
  event.usual_retire_latency = key.quantity("RetirementLatencyMean").first;

  const auto add = [&](std::string_view term, uint64_t value) {
    if (value != 0) event.terms += fmt::format("{}={:#x},", term, value);
  };
  if (keys.contains("configcode")) {
    add("config", key.number("ConfigCode"));
  } else if (keys.contains("eventidcode")) {
    add("eventid", key.number("EventidCode"));
  } else {
    add("event", key.number("EventCode") | key.number("ExtSel") << 8);
  }
  for (const Pair& pair : kTermKeys) add(pair.value, key.number(pair.name));
  if (const uint64_t index = key.number("MSRIndex"); index != 0) {
    const std::string_view term = name_of(kExtraRegisters, index);
    add(term, key.number("MSRValue"));
    if (term == "unknown") event.damage = fmt::format("MSRIndex {:#x} is not a register that perf can set", index);
  }
  event.terms += key.text("Filter");
  if (const auto fixed = value_for(kFixedEvents, to_lower(event.name))) event.terms = *fixed;
  return event;
}

MetricEntry metric_from(const JsonEntry& keys, const std::string& file) {
  MetricEntry metric;
  const Keys key(keys, metric);
  key.read_common("MetricName", file);
  metric.formula = key.text("MetricExpr");
  metric.threshold = key.text("MetricThreshold");
  metric.constraint = value_for(kConstraints, to_lower(key.text("MetricConstraint"))).value_or(GroupConstraint::kNever);
  const std::string groups = key.text("MetricGroup");
  for (const std::string_view group : split(groups, ';')) {
    if (!group.empty()) metric.groups.emplace_back(group);
  }
  if (metric.formula.empty()) metric.damage = "it has no MetricExpr";
  return metric;
}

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
  throw usage_error(fmt::format("'{}' has no directory x86 or arm64", terminal_text(root.string())),
                    "name a copy of Linux's tools/perf/pmu-events/arch");
}

class Loader {
 public:
  Loader(fs::path folder, const CpuId& id, std::span<const Pmu> pmus)
      : folder_(std::move(folder)), id_(id), pmus_(pmus) {}

  Table load() {
    const std::string name = choose_table();
    const bool has_core_table = !name.empty() && is_there(folder_ / name);
    if (!has_core_table && !id_.midr) return std::move(table_);
    read_folder(folder_, &Loader::add_standard);
    if (has_core_table) read_folder(folder_ / name, &Loader::add);
    // The tables of an Arm chip's other PMUs, in which each entry says what it is compatible with. Some chips have
    // no other.
    for (const std::string& maker : id_.midr ? names_in(folder_) : std::vector<std::string>()) {
      for (const std::string& chip : names_in(folder_ / maker))
        read_folder(folder_ / maker / chip / "sys", &Loader::add);
    }
    if (!has_core_table) return std::move(table_);
    table_.source = folder_ / name;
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
        table_.problems.push_back({folder_ / "mapfile.csv", pattern, "there is no directory " + mapped});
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
        if (fields.size() < 3 || fields[2].empty()) throw Error("its line names no directory");
        found = {pattern, std::string(fields[2])};
      });
      if (!found.second.empty()) break;
    }
    if (found.second.empty() && !names_a_cpu && is_there(file) && table_.problems.size() == earlier_problems)
      table_.problems.push_back({file, "", "no line has a CPU's id, a version and a directory, in that order"});
    return found;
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
          return pmu.answers_to(kind.empty() ? "cpu" : kind) && pmu.is_compatible(keys["compat"]);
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

}  // namespace rackgauge::cpu
