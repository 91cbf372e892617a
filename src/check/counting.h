// What `doctor` says of counting and sampling.
#pragma once

#include "base/system_files.h"
#include "result/doctor.h"

namespace rackgauge {

void check_counting(const SystemFiles& files, DoctorResult& result);

}  // namespace rackgauge
