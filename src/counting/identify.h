#pragma once

#include "cpu/events/catalog.h"
#include "result/cpu.h"

namespace rackgauge::cpu {

// `rackgauge cpu`. If the user names the CPU, this machine says nothing about it, though a stand-in for /sys does.
void identify(const CatalogSources& plan, CpuResult& result);

}  // namespace rackgauge::cpu
