#pragma once

#include "result/doctor.h"

namespace rackgauge {

// A line for each GPU: whether an adapter could register its memory, and which adapter is nearest. One line says so if
// there is no GPU. It starts the GPUs' drivers, which a process that is forked afterwards cannot use.
void check_gpu_memory(const SystemFiles& files, DoctorResult& result);

}  // namespace rackgauge
