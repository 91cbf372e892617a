// Everything that `rackgauge cpu` tells.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cpu/events/pmu.h"
#include "cpu/layout.h"
#include "cpu/model.h"

namespace rackgauge::cpu {

struct CoreType {
  std::string uarch;
  CpuList cpus;  // Empty if they are not known.
  std::string pmu;
};

struct Survey {
  // `assumed` is a CPU that the user has named. This machine then says nothing about it, though a stand-in for /sys
  // does.
  static Survey take(const SystemFiles& files, const std::optional<CpuId>& assumed);

  CpuId id;
  bool assumed = false;
  Model model;
  std::string brand;
  std::vector<CoreType> core_types;
  std::optional<std::string> hypervisor;  // Empty on bare metal.
  std::optional<Layout> layout;
  std::optional<std::vector<Pmu>> pmus;
};

}  // namespace rackgauge::cpu
