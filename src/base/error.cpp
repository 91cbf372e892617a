#include "base/error.h"

#include <cerrno>
#include <system_error>

#include "base/names.h"

namespace rackgauge {

Error usage_error(const std::string& cause, std::string hint) {
  return Error(cause, std::move(hint), ErrorKind::kUsage);
}

Error errno_error(std::string_view action, std::string hint) {
  const int code = errno;
  if (code == EMFILE) hint = "raise the limit on open files (ulimit -n), or use fewer threads";
  return Error(fmt::format("{}: {}", action, errno_text(code)), std::move(hint));
}

std::span<const Named<ErrorCode>> names_of(ErrorCode /*code*/) {
  static constexpr auto kCodes = std::to_array<Named<ErrorCode>>(
      {{"other", ErrorCode::kOther}, {"timeout", ErrorCode::kTimeout}, {"unreachable", ErrorCode::kUnreachable}});
  return kCodes;
}

ErrorCode network_error_code(int errno_value) {
  switch (errno_value) {
    case ETIMEDOUT:
      return ErrorCode::kTimeout;
    case ECONNREFUSED:
    case EHOSTDOWN:
    case EHOSTUNREACH:
    case ENETDOWN:
    case ENETUNREACH:
      return ErrorCode::kUnreachable;
    default:
      return ErrorCode::kOther;
  }
}

std::string errno_text(int code) { return std::generic_category().message(code); }

Error as_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return Error("out of memory", "ask for less at once (threads, sizes, inputs), or raise the limit (ulimit -v)");
  }
  // All that std::thread says of it.
  if (const auto* error = dynamic_cast<const std::system_error*>(&exception);
      error != nullptr && error->code() == std::errc::resource_unavailable_try_again) {
    return Error(fmt::format("cannot start a thread: {}", error->what()),
                 "raise the limits on processes and memory (ulimit -u, ulimit -v, or the container's)");
  }
  return Error(exception.what());
}

}  // namespace rackgauge
