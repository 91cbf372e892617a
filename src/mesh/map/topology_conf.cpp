// Slurm's topology.conf, for its plug-ins `tree` and `block`. A block stands for the switch that joins its nodes.
#include <fmt/format.h>

#include "base/safe_text.h"
#include "mesh/map/switch_map.h"

namespace rackgauge::mesh {
namespace {

constexpr const char* kConfHint = "write each line like SwitchName=leaf1 Nodes=gpu[001-032]";

struct ConfLine {
  size_t number;
  std::string text;
};

// Without comments. A backslash at the end joins a line to the next.
std::vector<ConfLine> conf_lines(std::string_view text) {
  std::vector<ConfLine> lines;
  bool goes_on = false;
  size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    if (!goes_on) lines.push_back({number});
    line = trim(line.substr(0, line.find('#')));
    goes_on = line.ends_with('\\');
    lines.back().text += line.substr(0, line.size() - (goes_on ? 1 : 0));
  }
  return lines;
}

// By key, in lower case. Blanks may stand round the equals sign, and a value may be in quotes.
std::map<std::string, std::string> conf_settings(std::string_view line) {
  std::map<std::string, std::string> settings;
  while (!(line = trim(line)).empty()) {
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos)
      throw usage_error(fmt::format("'{:.60}' is not KEY=VALUE", terminal_text(line)), kConfHint);
    const std::string key = to_lower(trim(line.substr(0, equals)));
    line = trim(line.substr(equals + 1));
    const size_t quotes = line.starts_with('"') ? 1 : 0;
    const size_t end = std::min(line.find_first_of(quotes > 0 ? "\"" : " \t", quotes), line.size());
    if (!settings.try_emplace(key, line.substr(quotes, end - quotes)).second)
      throw usage_error(fmt::format("'{:.60}' is given twice", terminal_text(key)), kConfHint);
    line.remove_prefix(std::min(end + quotes, line.size()));
  }
  return settings;
}

// Takes away the switches that have no parent, until nothing is left or only a loop.
void check_for_loop(const SwitchMap& map) {
  std::vector<size_t> parents(map.size());
  for (const MappedSwitch& one : map) {
    for (const size_t child : one.children) ++parents[child];
  }
  std::vector<size_t> roots;
  for (size_t index = 0; index < map.size(); ++index) {
    if (parents[index] == 0) roots.push_back(index);
  }
  for (size_t next = 0; next < roots.size(); ++next) {
    for (const size_t child : map[roots[next]].children) {
      if (--parents[child] == 0) roots.push_back(child);
    }
  }
  if (roots.size() == map.size()) return;
  const size_t looped = std::ranges::find_if(parents, [](size_t count) { return count > 0; }) - parents.begin();
  throw usage_error(fmt::format("the switches above '{:.60}' form a loop", terminal_text(map[looped].name)),
                    "list a switch only under those nearer the spine");
}

class ConfReader {
 public:
  void read(const ConfLine& line) {
    std::map<std::string, std::string> settings = conf_settings(line.text);
    const auto take = [&](const char* key) {
      auto entry = settings.extract(key);
      return entry ? std::move(entry.mapped()) : "";
    };
    const std::string name = take("switchname") + take("blockname");
    const std::vector<std::string> hosts = expand_mapped_list(take("nodes"), ports_);
    const std::vector<std::string> children = expand_mapped_list(take("switches"), ports_);
    for (const char* unused : {"linkspeed", "blocksizes"}) take(unused);
    if (!settings.empty()) {
      throw usage_error(fmt::format("'{:.60}' is not a key of topology.conf", terminal_text(settings.begin()->first)),
                        kConfHint);
    }
    if (name.empty() && hosts.empty() && children.empty()) return;
    if (name.empty()) throw usage_error("it has no SwitchName", kConfHint);
    if (hosts.empty() && children.empty())
      throw usage_error(fmt::format("'{:.60}' has neither Nodes nor Switches", terminal_text(name)), kConfHint);
    if (!places_.try_emplace(name, map_.size()).second)
      throw usage_error(fmt::format("the switch '{:.60}' is there twice", terminal_text(name)),
                        "give each switch one line");
    if (map_.size() == kMostMappedSwitches)
      throw usage_error(fmt::format("there are more than {} switches", kMostMappedSwitches),
                        "leave out other clusters");
    map_.push_back({.name = name, .hosts = hosts});
    children_.push_back(children);
  }

  SwitchMap finish() && {
    for (size_t index = 0; index < map_.size(); ++index) {
      for (const std::string& child : children_[index]) {
        const auto place = places_.find(child);
        if (place == places_.end()) {
          throw usage_error(fmt::format("'{:.60}' lists the switch '{}', which has no line of its own",
                                        terminal_text(map_[index].name), child),
                            kConfHint);
        }
        map_[index].children.push_back(place->second);
      }
    }
    check_for_loop(map_);
    return std::move(map_);
  }

 private:
  SwitchMap map_;
  std::vector<std::vector<std::string>> children_;  // Of each of map_.
  std::map<std::string, size_t> places_;
  size_t ports_ = 0;
};

}  // namespace

SwitchMap parse_topology_conf(std::string_view text) {
  ConfReader reader;
  for (const ConfLine& line : conf_lines(text)) {
    try {
      reader.read(line);
    } catch (const Error& error) {
      throw usage_error(fmt::format("line {}: {}", line.number, error.what()), error.hint());
    }
  }
  return std::move(reader).finish();
}

}  // namespace rackgauge::mesh
