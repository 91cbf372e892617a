#include "memory/buffer.h"

#include "base/error.h"

namespace rackgauge::memory {

std::span<std::byte> Buffer::bytes() const {
  if (cpu_accessible()) return bytes_;
  throw usage_error("this run works on its buffers with the CPU, which cannot access their memory", "use host memory");
}

}  // namespace rackgauge::memory
