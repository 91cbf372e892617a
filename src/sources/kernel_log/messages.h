// Recognises what drivers log about failing hardware.
#pragma once

#include "result/node/kernel_log.h"
#include "sources/kernel_log/line_header.h"

namespace rackgauge::sources {

struct LogMessage {
  // One incident may be logged in several wordings, so each is counted apart and the largest count stands.
  static constexpr size_t kWordings = 3;

  node::LogTopic topic;
  node::Gravity gravity = node::Gravity::kMinor;
  std::string pci;
  std::string interface;
  std::optional<unsigned> number;
  size_t wording = 0;
  bool is_recovery = false;      // It ends the faults of its topic: on its device, or without one on all.
  bool is_from_probing = false;  // NVIDIA's driver logs this while it loads, before it says that it has loaded.
};

// False for nearly all lines, and far cheaper than to take one apart.
bool may_be_about_hardware(const char* line);

// Takes a log's lines in order, since one message spans several.
class MessageMatcher {
 public:
  // In a line of an unknown form, this moves `line.message` to where the driver's words start.
  std::optional<LogMessage> match(LogLine& line);

 private:
  std::optional<LogMessage> match_nvrm(LogCursor in);

  std::string probed_gpu_;
};

}  // namespace rackgauge::sources
