// One self-contained page from results. docs/reference/report.md describes it.
#pragma once

#include "base/output_file.h"
#include "base/time_range.h"
#include "result/bench/result.h"
#include "result/doctor.h"
#include "result/link/result.h"
#include "result/mesh/result.h"
#include "result/node/result.h"
#include "result/rgp_isa.h"
#include "result/saved_file.h"

namespace rackgauge::html {

// Views cannot decode a GPU capture, so the caller says how.
using CaptureSummariser = RgpInfoResult (*)(std::string_view bytes, const std::string& name);
using CaptureProfiler = std::optional<RgpIsaResult> (*)(std::string_view bytes, const std::string& name);

// Throws if any file cannot be shown. `warn` hears of parts that were left out. `range` is for recordings.
std::string report_of_files(std::span<const SavedFile> files, const Sink& warn, CaptureSummariser summarise,
                            CaptureProfiler profile, ScanReader read_scan, const TimeRange& range = {});

// Of a run that has just ended.
std::string report_of_bench(const BenchResult& result);
std::string report_of_link(const LinkResult& result);
std::string report_of_node(const NodeResult& result);
std::string report_of_listings(const RgpIsaResult& result);

// Whether pages will have charts.
CheckResult check_charts();

}  // namespace rackgauge::html
