// The results that can be written as CSV.
#pragma once

#include "base/json/writer.h"
#include "result/bench/result.h"
#include "result/mesh/result.h"
#include "result/rgp_isa.h"

namespace rackgauge {

// A row for each step, with the same columns whatever the run. What was not measured is an empty cell.
// Every cell is a number or one of our own words, so none needs quoting.
void write_csv(const BenchResult& result, const Sink& sink);

// Response times in nanoseconds as an HdrHistogram interval log, in the form that its Java library writes. The run must
// have kept its intervals' histograms.
void write_interval_log(const BenchResult& result, const Sink& sink);

// A row for each measurement, retests too.
void write_csv(const MeshResult& result, const Sink& sink);

// A row for each line, in the columns of rocprofv3's statistics.
void write_csv(const RgpIsaResult& result, const Sink& sink);

// The tables of `rgp export --format csv`.
void write_csv(const Rows<RgpEvent>& dispatches, Buffer& out);
void write_csv(const Rows<RgpWave>& waves, Buffer& out);

}  // namespace rackgauge
