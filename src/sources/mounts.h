#pragma once

#include "sources/scan.h"

namespace rackgauge::sources {

// A line of /proc/PID/mountinfo, or of the older /proc/PID/mounts.
struct Mount {
  static Mount parse(std::string_view line);

  std::string_view major;  // These three are only in mountinfo.
  std::string_view minor;
  std::string_view root;  // The folder of the filesystem that is mounted.
  std::string point;
  std::string_view options;  // Of this mount.
  std::string_view type;
  std::string source;
  std::string_view super_options;  // Of the filesystem, wherever it is mounted.
};

}  // namespace rackgauge::sources
