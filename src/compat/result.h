#pragma once

#include "compat/plan.h"
#include "result/envelope.h"
#include "view/text/terminal.h"

namespace rackgauge::compat {

// What either end of a test has to show. It is saved only in perftest's format, so it has no field list.
struct DropInResult : Envelope {
  void add(const DropInPlan& plan, const Row& row, std::string row_caveats = {}) {
    if (plan.rows_per_size > 1) rows.clear();
    rows.push_back(row);
    ++rows_so_far;
    caveats = std::move(row_caveats);
  }

  bool has_waited = false;  // For a client.
  std::optional<LinkFacts> link;
  std::vector<Row> rows;
  size_t rows_so_far = 0;
  std::string caveats;  // About the last row.
  std::vector<std::string> remarks;
};

// Call it after each row. Remarks go to standard error after the table, out of the way of parsers.
void print(const DropInPlan& plan, const DropInResult& result, Terminal& terminal);

// perftest's --out_json. `results` is the last row, as there.
void write_perftest_json(const Format& format, const DropInResult& result, const Sink& sink);

}  // namespace rackgauge::compat
