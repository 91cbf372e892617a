// One side of a comparison: the figures of a result, or of a directory of results.
#pragma once

#include <map>
#include <set>

#include "compare/change.h"
#include "result/compare.h"
#include "result/saved_file.h"

namespace rackgauge {
struct BenchResult;
struct LinkResult;
}  // namespace rackgauge

namespace rackgauge::compare {

// Which way a counter or metric is better, for a result that does not say: judged by its name.
Better better_for(std::string_view name);
bool is_rare_event(std::string_view name);

class Group {
 public:
  // A figure that is already there gains the values, as repeats.
  void add(const Figure& figure);
  const Figure* find(const std::string& name) const;
  const std::vector<Figure>& figures() const { return figures_; }

  bool is_saturated = false;

 private:
  std::vector<Figure> figures_;
  std::map<std::string, size_t> places_;
};

struct Side {
  using Facts = std::map<std::string, std::string>;

  std::string name;
  std::string kind;  // "bench", "link" or "stat".
  std::map<Subject, Group> groups;
  Facts plan;
  Facts machine;
  std::set<std::string> hosts_and_adapters;
  size_t planned_repeats = 1;  // What --repeat asked for; of a directory, its files.
  bool is_folder = false;
  bool chose_its_rates = false;
  // The names of the results that are not whole.
  std::vector<std::string> failed;
  std::vector<std::string> interrupted;
  std::vector<std::string> command_failed;  // That of stat.
  std::vector<std::string> cut_short;       // Files of a directory that lack repeats, though their status is ok.
  // The names of the results that met their own limits, and of those that ran to their end and did not.
  std::vector<std::string> met_limits;
  std::vector<std::string> missed_limits;
  std::vector<std::string> unproven_limits;
  std::set<std::string> warnings;
};

// A step's rate goes by this name, and its response times by their statistic's.
inline constexpr const char* kRateName = "rate";

// A result of bench, link or stat.
Side read_side(const SavedFile& file);
void read_bench(Side& side, const BenchResult& run);
void read_link(Side& side, const LinkResult& link);

// The subjects that some repeat of the side did not measure. A search's own rates and its knee are not expected again.
std::vector<Subject> short_of_repeats(const Side& side);

// The results of a directory. Each run becomes one repeat, since its own repeats share whatever set that run apart.
Side pool(const std::string& name, const std::vector<Side>& runs);

// "NAME was A, and is B", for each fact that differs.
std::vector<std::string> differences(const Side::Facts& before, const Side::Facts& after);

}  // namespace rackgauge::compare
