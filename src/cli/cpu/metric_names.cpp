#include "cli/cpu/metric_names.h"

#include "cli/cpu/shared.h"

namespace rackgauge::cli {

std::vector<std::string> checked_metrics(const Arguments& arguments) {
  std::vector<std::string> names = names_from(arguments, "--metric");
  if (names.empty()) return names;
  const cpu::Catalog catalog({system_files_from(arguments)});
  cpu::Literals literals(catalog);
  std::vector<cpu::Problem> problems;
  cpu::Metrics(catalog, literals).select(names, problems);
  return names;
}

}  // namespace rackgauge::cli
