#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace rackgauge {

enum class ErrorKind {
  kFailed,       // The run failed or the input is damaged.
  kUsage,        // The request is wrong; nothing was run.
  kInterrupted,  // A signal asked us to stop.
};

// The one exception type of set-up and parsing. what() is the cause, hint() the remedy.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, std::string hint = {}, ErrorKind kind = ErrorKind::kFailed)
      : std::runtime_error(cause), hint_(std::move(hint)), kind_(kind) {}

  const std::string& hint() const { return hint_; }
  ErrorKind kind() const { return kind_; }

 private:
  std::string hint_;
  ErrorKind kind_;
};

Error usage_error(const std::string& cause, std::string hint = {});

// "`action`: <errno in words>".
Error errno_error(std::string_view action, std::string hint = {});

std::string errno_text(int code);

// Any exception as an Error, so that callers handle one type.
Error as_error(const std::exception& exception);

}  // namespace rackgauge
