// What the amdgpu driver says of a GPU.
#pragma once

#include <optional>

#include "base/json/fields.h"
#include "result/node/counters.h"

namespace rackgauge::node {

// The errors that ECC has found since the driver loaded, by block of the GPU: "umc" is its memory.
struct AmdRas {
  Counters uncorrected;
  Counters deferred;  // Uncorrectable, and marked as poison before any program read them.
  Counters corrected;
  // Pages with errors, in the GPU's whole life. None if the driver retires no pages.
  std::optional<uint64_t> retired_pages;
  std::optional<uint64_t> pending_pages;
  std::optional<uint64_t> failed_pages;
  RACKGAUGE_FIELDS(uncorrected, deferred, corrected, retired_pages, pending_pages, failed_pages)
};

// A GPU's links to the others.
struct AmdXgmi {
  std::optional<uint64_t> lanes;
  std::optional<uint64_t> gbit_per_s;   // Of one lane.
  std::optional<uint64_t> links_found;  // When the driver loaded.
  std::optional<uint64_t> links_up;     // Now. Only gpu_metrics 1.7 and later say.
  std::vector<unsigned> links_down;     // Their numbers, without those that the board disables.
  RACKGAUGE_FIELDS(lanes, gbit_per_s, links_found, links_up, links_down)
};

struct AmdThrottling {
  // For each throttler but the power limit, the share of the time in which it acted while the node was read.
  std::map<std::string, double> shares_now;
  // The firmware's ticks, and for each throttler those in which it acted. Both wrap at 32 bits.
  std::optional<uint64_t> ticks;
  Counters throttled_ticks;
  RACKGAUGE_FIELDS(shares_now, ticks, throttled_ticks)
};

struct AmdGpu {
  std::string pci;
  std::string model;
  std::string vbios;
  std::string unique_id;
  std::optional<double> busy_ratio;
  bool is_suspended = false;    // Then nothing that would wake it is read.
  bool is_for_compute = false;  // It has RAS, or an accelerator's PCI class. No other card's health is read.
  std::optional<AmdRas> ras;
  std::string metrics_revision;  // Of its gpu_metrics file: "1.5".
  bool has_unknown_metrics = false;
  AmdXgmi xgmi;
  std::optional<AmdThrottling> throttling;
  Counters pcie_errors;
  RACKGAUGE_FIELDS(pci, or_null(model), or_null(vbios), or_null(unique_id), busy_ratio, if_set(is_suspended),
                   is_for_compute, ras, or_null(metrics_revision), if_set(has_unknown_metrics), xgmi, throttling,
                   pcie_errors)
};

}  // namespace rackgauge::node
