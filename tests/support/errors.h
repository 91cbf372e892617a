#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/error.h"

namespace rackgauge {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// The cause and hint of the error that `action` must throw.
template <typename Action>
std::string error_of(Action action, ErrorKind kind = ErrorKind::kFailed) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return std::string(error.what()) + "; " + error.hint();
  }
  ADD_FAILURE() << "no error";
  return {};
}

template <typename Action>
std::string usage_error_of(Action action) {
  return error_of(action, ErrorKind::kUsage);
}

}  // namespace rackgauge
