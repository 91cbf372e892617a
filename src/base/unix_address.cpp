#include "base/unix_address.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>

#include "base/error.h"
#include "base/safe_text.h"

namespace rackgauge {
namespace {

constexpr size_t kNameAt = offsetof(sockaddr_un, sun_path);

}  // namespace

UnixAddress::UnixAddress(std::string_view name) : address{.sun_family = AF_UNIX}, length(kNameAt + name.size()) {
  if (name.empty() || name.size() >= sizeof address.sun_path)
    throw usage_error(fmt::format("'{}' cannot be a socket's path", terminal_text(name)), "use 1 to 107 bytes");
  name.copy(address.sun_path, name.size());
}

std::string_view UnixAddress::name() const {
  const std::string_view whole(address.sun_path,
                               std::min(std::max<size_t>(length, kNameAt) - kNameAt, sizeof address.sun_path));
  return whole.starts_with('\0') ? whole : whole.substr(0, whole.find('\0'));
}

}  // namespace rackgauge
