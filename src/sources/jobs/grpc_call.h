// Unary gRPC calls without TLS. HTTP/2 is libnghttp2's, which is loaded at the first call: it is a small fraction of
// libcurl, or of gRPC's own library.
#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/time.h"
#include "base/units.h"

namespace rackgauge::sources {

// Four times what gRPC's own clients accept.
inline constexpr size_t kLargestGrpcMessage = 16 * kMiB;

enum GrpcStatus : unsigned { kGrpcOk = 0, kGrpcResourceExhausted = 8, kGrpcUnimplemented = 12 };

struct GrpcReply {
  unsigned status = kGrpcOk;
  std::string error;    // The server's words, if the status is not kGrpcOk.
  std::string message;  // Else its protobuf.
};

// Calls a method such as "/v1.Service/Name" with an empty request, on a new, non-blocking connection. Throws unless a
// whole reply comes before the deadline.
GrpcReply call_grpc(const Fd& socket, std::string_view method, Deadline deadline);

}  // namespace rackgauge::sources
