// What `rgp export` writes. Each decodes the capture as it goes.
#pragma once

#include "base/json/writer.h"
#include "rgp/analysis.h"
#include "view/perfetto/trace_writer.h"

namespace rackgauge::rgp {

enum class Rows { kDispatches, kWaves };

inline constexpr auto kRows = std::to_array<Named<Rows>>({{"dispatches", Rows::kDispatches}, {"waves", Rows::kWaves}});

Analysis export_perfetto(const Contents& contents, AnalysisOptions options, Buffer& out);
// The same tracks, as part of a larger trace.
Analysis draw_capture(const Contents& contents, AnalysisOptions options, TraceWriter& writer,
                      TraceWriter::Track parent);
Analysis export_csv(const Contents& contents, AnalysisOptions options, Rows rows, Buffer& out);
Analysis export_json(const Contents& contents, AnalysisOptions options, Rows rows, Buffer& out);

}  // namespace rackgauge::rgp
