// One self-contained page from results. docs/report.md describes it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "result/bench/result.h"
#include "result/doctor.h"
#include "result/rgp.h"

namespace rackgauge::html {

// Views cannot decode a GPU capture, so the caller says how.
using CaptureSummariser = RgpInfoResult (*)(std::string_view bytes, const std::string& name);

// Throws if any file cannot be shown. `warn` hears of parts that were left out.
std::string report_of_files(const std::vector<std::string>& paths, const std::function<void(const std::string&)>& warn,
                            CaptureSummariser summarise);

// Of a run that has just ended.
std::string report_of_bench(const BenchResult& result);

// Whether pages will have charts.
CheckResult check_charts();

}  // namespace rackgauge::html
