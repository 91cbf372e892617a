// perf's syntax for events: cpu/event=0xc0,umask=1/u, r00c0, name:k, {a,b}:u, sched:sched_switch.
#pragma once

#include "cpu/events/event.h"

namespace rackgauge::cpu {

// Each item of a list: one event, or those of a pair of braces with its modifiers added to each.
// Throws a usage error.
std::vector<std::vector<std::string>> split_event_list(std::string_view list);

struct EventText {
  // Throws a usage error.
  static EventText parse(std::string_view text);

  std::string head;  // Before the slashes, or all but the modifiers.
  std::optional<std::vector<Term>> terms;
  Modifiers modifiers;
};

}  // namespace rackgauge::cpu
