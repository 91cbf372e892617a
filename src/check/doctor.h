// The checks of `doctor`. Each adds to the result as it goes.
#pragma once

#include "result/doctor.h"

namespace rackgauge {

// Tries what `bench` and `stat` need of this machine, including a short run on each transport. The runs fork their own
// peers, so the process must have no other threads.
void check_machine(const SystemFiles& files, DoctorResult& result);

}  // namespace rackgauge
