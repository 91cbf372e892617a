// Scripts parse these, so nothing before a table gives a size, no latency output has the letters "BW", and
// no column is added.
#pragma once

#include <span>

#include "base/units.h"
#include "cli/compat/row.h"
#include "transport/transport.h"

namespace rackgauge::compat {

enum class Dialect { kPerftest, kUrmaPerftest, kUbBench };

struct BandwidthUnit {
  std::string_view name = "MB";  // As all three tools spell 2^20 bytes.
  double bytes = kMiB;
};

// What perftest's --output reduces a row to.
enum class Only { kEverything, kBandwidth, kMessageRate, kLatency };

struct Format {
  Dialect dialect = Dialect::kPerftest;
  BandwidthUnit unit;
  Only only = Only::kEverything;
  std::string title;  // "RDMA_Write BW Test".
  uint64_t queues = 1;
};

std::string waiting_banner(const Format& format);
std::string preamble(const Format& format, std::string_view transport, const LinkFacts& link);
std::string column_titles(const Format& format, Table table);
std::string row_text(const Format& format, const Row& row);
std::string closing_rule(const Format& format);

// perftest's --out_json. `results` is the last row, as there.
std::string json_text(const Format& format, const LinkFacts& link, std::span<const Row> rows, std::string_view status);

}  // namespace rackgauge::compat
