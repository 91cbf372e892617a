// Which counters to open for a set of events, and in which groups. It makes no system call.
#pragma once

#include "cpu/events/catalog.h"

namespace rackgauge::cpu {

// Events that should be on the PMU at the same moments, as far as they fit.
using EventGroup = std::vector<Event>;

struct CountingPlan {
  // A counter is opened once on each attach point, however many events need it.
  struct Counter {
    Encoding encoding;
    Modifiers modifiers;
    bool needs_slots = false;  // It counts only in the group that Intel's slots lead.
  };
  // Its counters are of one PMU, and the first leads.
  struct Group {
    std::vector<size_t> counters;
    unsigned cost = 0;
    bool led_by_slots = false;
  };
  struct Request {
    Event event;
    std::vector<size_t> counters;  // One for each encoding.
    bool is_repeat = false;        // An earlier one has the same name, or the same encodings.
  };

  static CountingPlan make(std::span<const EventGroup> event_groups, const Catalog& catalog);

  std::vector<Counter> counters;
  std::vector<Group> groups;
  std::vector<Request> requests;  // The groups' events, in order.
};

}  // namespace rackgauge::cpu
