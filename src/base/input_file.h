#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/shrink_guard.h"

namespace rackgauge {

// A regular file, mapped for reading. If it shrinks meanwhile, what it lost reads as zeros, so ask loss() afterwards.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  std::string_view bytes() const { return bytes_; }

  // An error, if part of bytes() may have read as zeros.
  std::optional<Error> loss() const;
  // Throws that.
  void check_whole() const;

  // Returns what `work` makes of bytes(). A loss is thrown in place of that, or of any error that it led to.
  template <typename Work>
  decltype(auto) read(Work work) const {
    if constexpr (std::is_void_v<decltype(work())>) {
      read([&] { return work(), true; });
    } else {
      try {
        auto result = work();
        check_whole();
        return result;
      } catch (const std::exception&) {
        check_whole();
        throw;
      }
    }
  }

 private:
  std::filesystem::path path_;
  std::pair<dev_t, ino_t> identity_;
  std::string_view bytes_;
  std::optional<ShrinkGuard> guard_;
};

}  // namespace rackgauge
