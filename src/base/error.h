#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace rackgauge {

template <typename Value>
struct Named;

enum class ErrorKind {
  kFailed,       // The run failed or the input is damaged.
  kUsage,        // The request is wrong; nothing was run.
  kInterrupted,  // A signal asked us to stop.
};

// Why a run failed, for callers that act on the cause. The control protocol sends these numbers, so they never change.
enum class ErrorCode : uint8_t {
  kOther = 0,
  kTimeout = 1,      // What was sent got no answer, or no acknowledgement.
  kUnreachable = 2,  // There is no route, the connection was refused, or the port is down.
};

std::span<const Named<ErrorCode>> names_of(ErrorCode);

// The code of an errno value that a connection failed with.
ErrorCode network_error_code(int errno_value);

// The one exception type of set-up and parsing. what() is the cause, hint() the remedy.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, std::string hint = {}, ErrorKind kind = ErrorKind::kFailed)
      : std::runtime_error(cause), hint_(std::move(hint)), kind_(kind) {}
  Error(const std::string& cause, std::string hint, ErrorCode code)
      : std::runtime_error(cause), hint_(std::move(hint)), kind_(ErrorKind::kFailed), code_(code) {}

  const std::string& hint() const { return hint_; }
  ErrorKind kind() const { return kind_; }
  ErrorCode code() const { return code_; }

 private:
  std::string hint_;
  ErrorKind kind_;
  ErrorCode code_ = ErrorCode::kOther;
};

Error usage_error(const std::string& cause, std::string hint = {});

// "`action`: <errno in words>".
Error errno_error(std::string_view action, std::string hint = {});

std::string errno_text(int code);

// Any exception as an Error, so that callers handle one type.
Error as_error(const std::exception& exception);

}  // namespace rackgauge
