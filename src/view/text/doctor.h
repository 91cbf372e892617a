#pragma once

#include "result/doctor.h"
#include "view/text/terminal.h"

namespace rackgauge {

void print(const DoctorResult& result, Terminal& terminal);

}  // namespace rackgauge
