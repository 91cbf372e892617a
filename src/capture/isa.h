// The job of `rgp isa`.
#pragma once

#include "base/observer.h"
#include "capture/code_object_files.h"
#include "result/doctor.h"
#include "result/rgp_isa.h"
#include "rgp/analysis.h"

namespace rackgauge::capture {

struct IsaPlan {
  std::vector<std::string> files;  // One capture, or any number of bare streams.
  std::vector<CodeObjectFile> code_objects;
  uint64_t top = 10;
};

// Throws, after filling in the result, if no wave could be followed.
void profile_instructions(const IsaPlan& plan, RgpIsaResult& result, Observer& observer);

// The same for a page, with only the problems of the walk. None without code objects or instruction tokens.
std::optional<RgpIsaResult> profile_bytes(std::string_view bytes, const std::string& name);

// The result of the waves that have been followed, for a file of that name.
RgpIsaResult profile_of(rgp::KernelTable& kernels, const std::string& name);

// For `doctor`.
CheckResult check_disassembler();

}  // namespace rackgauge::capture
