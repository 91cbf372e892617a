#pragma once

#include <memory>

#include "transport/transport.h"

namespace rackgauge {

// Both ends of a connection in one process, so that a test decides when each of them runs.
struct LinkPair {
  LinkPair(const Transport& transport, const LinkSpec& spec);
  LinkPair(std::string_view transport, const LinkSpec& spec);

  void begin_step(const StepParams& step);
  // Returns how many operations completed.
  uint64_t reap() const;
  // Takes turns at both ends until `ops` have completed, a fault occurs, or nothing has moved for a second. Throws if
  // an operation completes twice, or before it was posted.
  uint64_t carry(uint64_t ops) const;

  uint32_t depth;
  std::unique_ptr<Connection> near;
  std::unique_ptr<Connection> far;
  std::unique_ptr<Responder> responder;
  std::unique_ptr<Initiator> initiator;
};

}  // namespace rackgauge
