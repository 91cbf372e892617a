// One rail and step of both scans, and what its paths say of their own noise.
#pragma once

#include "compare/scan/figure_change.h"

namespace rackgauge::compare {

// The values of a figure on some paths of one scan.
struct PathValues {
  // A path that failed carried nothing, and has no other figure.
  void add(const mesh::PathSample& path, mesh::PathFigure figure);

  // Whether most of the paths waited for CPUs so long that those, and not the fabric, may have set the figure.
  bool are_starved() const;

  std::vector<double> values;
  std::vector<double> cpu_waits;
};

class StepPair {
 public:
  // A path that both scans have. Of several measurements of it, the old one's last is set against the new one's last.
  struct Link {
    const mesh::PathSample* before;
    const mesh::PathSample* after;
  };

  // Sorts the paths by their ends. Those within one host are left out, unless there are no others.
  StepPair(mesh::StepPaths& old_step, mesh::StepPaths& new_step);

  // Null if the scans do not both have that path.
  const Link* find_link(uint32_t from, uint32_t to) const;
  // Of the logarithm of one measurement. The new scan's own scatter is left out, or a rack would pass the more surely
  // the more erratic it became.
  double deviation(mesh::PathFigure figure) const;

  const mesh::StepPaths& before;
  const mesh::StepPaths& after;
  std::vector<Link> links;
};

PathValues values_of(const mesh::StepPaths& step, mesh::PathFigure figure);

// Of the logarithms of at least one value.
double log_deviation(mesh::PathFigure figure, std::vector<double> values);

// How much worse the added wait for CPUs could have made a figure.
double excused_by_waits(mesh::PathFigure figure, const PathValues& before, const PathValues& after);

}  // namespace rackgauge::compare
