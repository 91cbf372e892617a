// What each kind of result adds to a page.
#pragma once

#include "result/bench/result.h"
#include "result/cpu.h"
#include "result/mesh.h"
#include "result/rgp.h"
#include "result/saved_file.h"
#include "view/html/page.h"

namespace rackgauge::html {

struct NamedBench {
  std::string name;
  const BenchResult* result;
};

// All at once, since they overlay.
void add_benches(Page& page, std::span<const NamedBench> results);

void add_mesh(Page& page, const std::string& name, const MeshResult& result);

void add_stat(Page& page, const std::string& name, const StatResult& result);

// A verdict and charts for each host in the file. Returns a warning if lines had to be left out.
[[nodiscard]] std::string add_recording(Page& page, const std::string& name, const SavedFile& file);

// The result of `rgp info`, for one capture or for many.
void add_captures(Page& page, const std::string& name, const RgpInfoResult& result);

}  // namespace rackgauge::html
