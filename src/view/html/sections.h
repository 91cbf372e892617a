// What each kind of result adds to a page.
#pragma once

#include "result/bench/result.h"
#include "result/cpu.h"
#include "result/link/result.h"
#include "result/mesh/result.h"
#include "result/node/result.h"
#include "result/profile.h"
#include "result/rgp_isa.h"
#include "result/saved_recording.h"
#include "view/html/page.h"

namespace rackgauge::html {

struct NamedBench {
  std::string name;
  const BenchResult* result;
  bool has_verdict = true;  // False for a run that is part of another result.
};

// All at once, since they overlay.
void add_benches(Page& page, std::span<const NamedBench> results);

// Its curve joins `benches`, so that it overlays with theirs.
void add_link(Page& page, const std::string& name, const LinkResult& result, std::vector<NamedBench>& benches);

struct NamedScan {
  std::string name;
  MeshResult result;
};

// All at once, since scans of the same hosts overlay.
void add_scans(Page& page, std::span<const NamedScan> scans);

struct NamedNode {
  std::string name;
  NodeResult result;
};

// All at once, so that the worst node comes first.
void add_nodes(Page& page, std::vector<NamedNode> nodes);

void add_stat(Page& page, const std::string& name, const StatResult& result);

void add_profile(Page& page, const std::string& name, const ProfileResult& profile);

// A verdict and charts for each period of each host. `names` are those of all the files that were given. Returns a
// warning for each piece of which lines had to be left out.
[[nodiscard]] std::vector<std::string> add_recording(Page& page, std::span<const std::string> names,
                                                     const SavedRecording& recording);

// The result of `rgp info`, for one capture or for many.
void add_captures(Page& page, const std::string& name, const RgpInfoResult& result);

// The result of `rgp isa`.
void add_listings(Page& page, const std::string& name, const RgpIsaResult& result);

}  // namespace rackgauge::html
