// Opens a profile's streams, and empties their rings.
#pragma once

#include "base/system_files.h"
#include "cpu/sample/ring.h"
#include "profile/record/queued_record.h"
#include "profile/record/stream.h"

namespace rackgauge::profile {

// Where records come from. A QueuedRecord has its number.
struct RingSource {
  const Stream* stream;
  unsigned cpu;
};

class Recorder {
 public:
  // Rings are as large as this user may lock, and copies of the stack as large as those rings can take.
  Recorder(std::vector<Stream> streams, std::optional<uint64_t> stack_bytes, const SystemFiles& files);

  std::vector<RingSource> sources() const;
  // The smallest of the streams' copies.
  uint64_t stack_bytes() const;
  // Can be read once a ring is a quarter full.
  int descriptor() const { return wakeups_.get(); }

  // Events that wait for an exec start by themselves.
  void start();
  void stop();
  // In order within each ring.
  std::vector<QueuedRecord> drain();
  // After the last drain(): the losses that no record has told of, as records of that time.
  std::vector<QueuedRecord> untold_losses(Nanos time);
  // For how long the target's tasks were on a CPU while they were followed.
  Nanos time_followed() const;

 private:
  struct Ring {
    RingSource source;
    cpu::RecordRing buffer;
    std::vector<int> leaders;  // The events that write to it.
    uint64_t losses_told = 0;
  };

  // Returns false if so much memory may not be locked.
  bool open(Stream& stream, size_t ring_bytes, const SystemFiles& files);

  std::vector<Stream> streams_;
  std::vector<Fd> events_;
  std::vector<Ring> rings_;
  Fd wakeups_;
};

}  // namespace rackgauge::profile
