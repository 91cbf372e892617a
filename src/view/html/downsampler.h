// A series of any length in a few hundred points, each with the mean and the extremes of the samples that it stands
// for.
#pragma once

#include <limits>

#include "view/html/plot.h"

namespace rackgauge::html {

class Downsampler {
 public:
  struct Bucket {
    void add(const Bucket& other);
    double mean() const { return sum / weight; }

    double first = std::numeric_limits<double>::max();
    double last = std::numeric_limits<double>::lowest();
    double sum = 0;
    double weight = 0;
    double min = std::numeric_limits<double>::max();
    double max = std::numeric_limits<double>::lowest();
    double time_of_max = 0;
  };

  // In any order. The weight must be above 0.
  void add(double seconds, double value, double weight = 1);

  bool empty() const { return buckets_.empty(); }
  const Bucket& whole() const { return whole_; }
  // The line breaks where samples are missing. Its peaks are the highest samples, or the lowest.
  std::vector<Point> points(bool lowest = false) const;

 private:
  double width_ = 0x1p-12;
  std::map<double, Bucket> buckets_;  // By their start, in widths.
  Bucket whole_;
};

}  // namespace rackgauge::html
