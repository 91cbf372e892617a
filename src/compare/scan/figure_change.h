// Whether one figure of a scan got worse. Changes are logarithms of ratios here, and above zero is worse.
#pragma once

#include "compare/noise.h"
#include "compare/scan/scans.h"

namespace rackgauge::compare {

// How much worse `to` is than `from`.
double log_harm(mesh::PathFigure figure, double from, double to);
// `value` made worse by that much.
double harmed(mesh::PathFigure figure, double value, double harm);
// The value that this share of at least one are better than.
double quantile_from_best(mesh::PathFigure figure, std::vector<double> values, double share);
// Of an even number, the better of the two in the middle.
double better_median(mesh::PathFigure figure, std::vector<double> values);

// A change that is too small to count, unless it is beyond both of these.
struct Margin {
  // What a single measurement must be off by to fall short, in the more lenient of the two scans.
  static Margin of_one_path(mesh::PathFigure figure, const ScanComparison& comparison);
  // Whether either scan allowed more than ranks with CPUs of their own get. Whole runs then differ too.
  static bool is_widened(mesh::PathFigure figure, const ScanComparison& comparison);

  // For a figure that rests on several measurements.
  Margin halved() const { return {harm / 2, floor / 2}; }

  double harm = 0;
  double floor = 0;  // In the figure's unit.
};

struct FigureTest {
  mesh::PathFigure figure = mesh::PathFigure::kBandwidth;
  double before = 0;
  double after = 0;
  double fleet_harm = 0;  // What the whole fleet lost is not held against a part of it.
  double noise = 0;
  Margin margin;
  double excused = 0;       // By the time that the hosts waited for CPUs.
  double large = HUGE_VAL;  // A change that stands against a pass even if it is not proven.
};

struct TestedFigure {
  bool is_regression() const { return concern == Concern::kWorse; }

  FigureChange change;  // Without its subject.
  Concern concern = Concern::kNone;
};

TestedFigure run_test(const FigureTest& test, double tolerance);

}  // namespace rackgauge::compare
