#pragma once

#include "compare/comparison.h"

namespace rackgauge::compare {

struct ComparePlan {
  std::string old_name;  // A result, or a folder of repeats of one.
  std::string new_name;
  Rules rules;
  std::vector<std::string> warnings;                     // About the request itself.
  bool (*is_capture)(std::string_view bytes) = nullptr;  // As for SavedFile.
};

// The results that `name` stands for.
std::vector<std::string> results_in(const std::string& name);

// Throws if a side cannot be read, a new run broke off, or nothing could be compared. The result then says so too.
void run_compare(const ComparePlan& plan, CompareResult& result);

}  // namespace rackgauge::compare
