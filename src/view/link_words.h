// The words for a link's figures that the terminal and the page share.
#pragma once

#include "result/link/result.h"

namespace rackgauge {

// In bits where a network is crossed, and else in bytes.
std::string link_bandwidth_words(const LinkResult& link, double bytes_per_s);

// "node1 to node7 (192.0.2.7:18600) over tcp".
std::string link_ends_words(const LinkResult& link);

// The answer: a label and a line for the latency, each direction, the line rate, the MTU and the knee.
Dictionary<std::string> link_answer_lines(const LinkResult& link);

// One run in the table of runs. Cells that do not apply are empty.
inline constexpr std::array kLinkRunHeadings = {"run", "from", "threads", "size", "depth", "carried", "p50", "lost"};
std::vector<std::string> link_run_cells(const LinkResult& link, const LinkRun& run);

}  // namespace rackgauge
