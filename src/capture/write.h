// The jobs that write a capture: `rgp repair`, `rgp pack`, and the second half of `trace rgp`.
#pragma once

#include "base/system_files.h"
#include "capture/capture_file.h"
#include "result/rgp.h"

namespace rackgauge::capture {

// What every one of them is told. A clock that was not given is 0.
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

struct CodeObjectFile {
  std::string name;
  uint64_t load_address = 0;
};

struct PackPlan : WritePlan {
  std::vector<std::string> streams;  // The first may be a capture, and any may be an ELF file.
  std::vector<CodeObjectFile> code_objects;
  std::optional<uint64_t> card;  // The GPU to take clocks from.
  SystemFiles system_files;
};

void pack(const PackPlan& plan, RgpPackResult& result, Observer& observer);

}  // namespace rackgauge::capture
