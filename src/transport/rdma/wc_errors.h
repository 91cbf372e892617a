#pragma once

#include <string_view>

#include "base/error.h"

namespace rackgauge::rdma {

// Why a request completed in error, in terms common to verbs and URMA.
enum class WcError {
  kUnsupported,
  kLocalLength,
  kLocalOperation,
  kLocalAccess,
  kLocalPoison,
  kBadResponse,
  kRemoteRequest,
  kRemoteOperation,
  kRemoteAccess,
  kRemotePoison,
  kNoAcknowledgement,
  kReceiverNotReady,
  kFlushed,
  kSuspended,
  kOther,
};

// The cause in words, and what to check. `status` is the library's own name or number for it.
Error completion_error(WcError failure, std::string_view status, std::string_view device, bool port_is_down);

}  // namespace rackgauge::rdma
