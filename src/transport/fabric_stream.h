#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace rackgauge {

// A byte stream over a fabric itself, for control traffic between hosts that do not use TCP for it.
class FabricStream {
 public:
  FabricStream() = default;
  FabricStream(const FabricStream&) = delete;
  FabricStream& operator=(const FabricStream&) = delete;
  virtual ~FabricStream() = default;

  // Neither call blocks. Each returns the bytes moved, which may be 0, or nothing once the stream has ended.
  virtual std::optional<size_t> read(std::span<std::byte> bytes) = 0;
  virtual std::optional<size_t> write(std::span<const std::byte> bytes) = 0;
};

// Addresses are in the fabric's own form.
struct FabricAddresses {
  std::string local;
  std::string remote;  // Empty to wait for a client.
  uint16_t port = 0;
};

}  // namespace rackgauge
