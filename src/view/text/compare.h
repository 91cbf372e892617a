// The words of a comparison, which its text and its page share.
#pragma once

#include "result/compare.h"

namespace rackgauge::compare {

struct ChangeCells {
  explicit ChangeCells(const FigureChange& row);

  std::string before;
  std::string after;
  std::string change;
  std::string noise;
  std::string verdict;  // With its reason.
};

// What had no match, and what the table's marks mean: a sentence on each line, after an empty one.
std::string legend(const CompareResult& result);

}  // namespace rackgauge::compare
