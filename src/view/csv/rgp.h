// The tables of `rgp export --format csv`.
#pragma once

#include "base/json/writer.h"
#include "result/rgp.h"

namespace rackgauge {

void write_csv(const Rows<RgpEvent>& dispatches, Buffer& out);
void write_csv(const Rows<RgpWave>& waves, Buffer& out);

}  // namespace rackgauge
