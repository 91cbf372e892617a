// The jobs that write a file: `rgp repair`, `rgp pack`, `rgp export`, and the second half of `trace rgp`.
#pragma once

#include "capture/capture_file.h"
#include "capture/code_object_files.h"
#include "result/rgp.h"

namespace rackgauge::capture {

// What the jobs that write a capture are told. A clock that was not given is 0.
struct WritePlan {
  NamedOutput output;
  uint64_t shader_hz = 0;
  uint64_t memory_hz = 0;
};

struct RepairPlan : WritePlan {
  std::string file;
};

void repair(const RepairPlan& plan, RgpRepairResult& result, Observer& observer);

// Checks `result.capture` and repairs it. Without an output, a copy is written beside it if anything needs repair.
void check_and_repair(const WritePlan& plan, TraceRgpResult& result, Observer& observer);

struct PackPlan : WritePlan {
  std::vector<std::string> streams;  // The first may be a capture, and any may be an ELF file.
  std::vector<CodeObjectFile> code_objects;
  std::optional<uint64_t> card;  // The GPU to take clocks from.
  SystemFiles system_files;
};

void pack(const PackPlan& plan, RgpPackResult& result, Observer& observer);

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
  std::vector<CodeObjectFile> code_objects;
  uint64_t instructions = 250'000;  // For Perfetto: the most slices of instructions, for each shader engine.
};

void export_capture(const ExportPlan& plan, RgpExportResult& result, Observer& observer);

// The same for a capture that is open. It fills in the status, timing and problems.
void export_contents(const rgp::Contents& contents, const ExportPlan& plan, Buffer& out, RgpExportResult& result,
                     const rgp::Progress& progress);

}  // namespace rackgauge::capture
