// The job of `rgp export`.
#pragma once

#include "capture/capture_file.h"
#include "result/rgp.h"

namespace rackgauge::capture {

enum class ExportFormat { kPerfetto, kCsv, kJson };

inline constexpr auto kExportFormats = std::to_array<Named<ExportFormat>>(
    {{"perfetto", ExportFormat::kPerfetto}, {"csv", ExportFormat::kCsv}, {"json", ExportFormat::kJson}});

enum class ExportRows { kDispatches, kWaves };

inline constexpr auto kExportRows =
    std::to_array<Named<ExportRows>>({{"dispatches", ExportRows::kDispatches}, {"waves", ExportRows::kWaves}});

struct ExportPlan {
  std::string file;
  NamedOutput output;
  ExportFormat format = ExportFormat::kPerfetto;
  ExportRows rows = ExportRows::kDispatches;  // For CSV and JSON.
  uint64_t shader_hz = 0;                     // For traces that have no real-time tokens; 0 if it was not given.
};

void export_capture(const ExportPlan& plan, RgpExportResult& result, Observer& observer);

// The same for a capture that is open. It fills in the status, timing and problems.
void export_contents(const rgp::Contents& contents, const ExportPlan& plan, Buffer& out, RgpExportResult& result,
                     const rgp::Progress& progress);

}  // namespace rackgauge::capture
