#pragma once

#include <fnmatch.h>

#include <unordered_set>

#include "sources/source.h"

namespace rackgauge::sources {

inline constexpr size_t kMostCgroups = 1000;

// The cgroups below `mount` that the patterns name, once each. Each level of a pattern may have the shell's wildcards.
inline std::vector<std::string> matching_cgroups(const std::string& mount, std::span<const std::string> patterns,
                                                 ScrapeContext& in) {
  std::vector<std::string> all;
  std::unordered_set<std::string> seen;
  for (std::string_view rest : patterns) {
    std::vector<std::string> found = {""};
    while (!rest.empty()) {
      const std::string level(take_until(rest, '/'));
      if (level.empty()) continue;
      std::vector<std::string> below;
      for (const std::string& parent : found) {
        const bool is_wild = level.find_first_of("*?[") != std::string::npos;
        for (const std::string& name : is_wild ? in.folders_in(mount, parent) : std::vector{level}) {
          if (fnmatch(level.c_str(), name.c_str(), FNM_NOESCAPE) == 0)
            below.push_back(fmt::format("{}/{}", parent, name));
        }
      }
      found = std::move(below);
    }
    for (const std::string& name : found) {
      if (seen.insert(name).second) all.push_back(name.empty() ? "/" : name);
    }
  }
  if (all.size() > kMostCgroups) {
    in.note(SourceState::kFailed,
            fmt::format("{} cgroups match, and only {} are read; narrow --cgroup", all.size(), kMostCgroups));
    all.resize(kMostCgroups);
  }
  return all;
}

}  // namespace rackgauge::sources
