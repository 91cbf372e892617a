#pragma once

#include <vector>

#include "cpu/sample/records.h"

namespace rackgauge::profile {

// A record that has left its ring, with a copy of the bytes that it points into. It is moved, and never copied.
class QueuedRecord {
 public:
  QueuedRecord(uint32_t ring_number, const cpu::Record& parsed, std::span<const std::byte> bytes);
  QueuedRecord(QueuedRecord&&) = default;
  QueuedRecord& operator=(QueuedRecord&&) = default;

  Nanos time() const { return record.time; }
  size_t bytes() const { return sizeof *this + copy_.size(); }

  uint32_t ring;
  cpu::Record record;

 private:
  std::vector<std::byte> copy_;
};

}  // namespace rackgauge::profile
