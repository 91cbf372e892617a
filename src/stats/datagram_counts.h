#pragma once

#include "base/json/fields.h"
#include "base/time.h"

namespace rackgauge {

// What became of the operations of a link that may lose them.
struct DatagramCounts {
  void add(const DatagramCounts& other) {
    lost += other.lost;
    late += other.late;
    reordered += other.reordered;
    duplicates += other.duplicates;
    blackout += other.blackout;
    ends_in_outage |= other.ends_in_outage;
    if (other.receiver_drops) receiver_drops = receiver_drops.value_or(0) + *other.receiver_drops;
  }

  uint64_t lost = 0;  // Given up, for whatever cause.
  uint64_t reordered = 0;
  uint64_t duplicates = 0;
  // These two are parts of `lost`. What is left of it went missing on the link.
  uint64_t late = 0;                       // Answered after they had been given up.
  std::optional<uint64_t> receiver_drops;  // Arrived, and found a socket's buffer full. None if that is not counted.
  // Time in which the link lost everything. Little is sent then, so `lost` understates it.
  Nanos blackout = 0;
  // The last operations were given up in a long silence, of a link that may be dead or of a peer that had stopped.
  bool ends_in_outage = false;
  RACKGAUGE_FIELDS(lost, reordered, duplicates, late, receiver_drops, blackout, ends_in_outage)
};

}  // namespace rackgauge
