// Prometheus's text format, version 0.0.4, as scripts write it for the textfile collector.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace rackgauge::sources {

struct ExposedSeries {
  std::string name;  // That of its family; in a histogram or a summary perhaps with _bucket, _sum or _count.
  std::map<std::string, std::string> labels;
  double value = 0;
};

struct ExposedFamily {
  std::string type;  // "counter", "gauge", "histogram", "summary" or "untyped".
  std::string help;  // Still escaped.
  std::vector<ExposedSeries> series;
};

// The families that have series, by name. Throws an Error that gives the line's number and its fault, but none of its
// text: the file may be a link to one that the reader of the message must not see.
std::map<std::string, ExposedFamily> parse_exposition(std::string_view text);

}  // namespace rackgauge::sources
