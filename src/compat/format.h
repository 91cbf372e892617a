#pragma once

#include "base/units.h"
#include "compat/row.h"

namespace rackgauge::compat {

enum class Tool { kPerftest, kUrmaPerftest, kUbBench };

struct BandwidthUnit {
  std::string_view name = "MB";  // As all three tools spell 2^20 bytes.
  double bytes = kMiB;
};

// What perftest's --output reduces a row to.
enum class OutputFilter { kEverything, kBandwidth, kMessageRate, kLatency };

struct Format {
  Tool tool = Tool::kPerftest;
  BandwidthUnit unit;
  OutputFilter only = OutputFilter::kEverything;
  std::string title;  // "RDMA_Write BW Test".
  uint64_t queues = 1;
};

}  // namespace rackgauge::compat
