// Reads the files that users name.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "base/error.h"

namespace rackgauge {

// Reading a mapped page that its file no longer has raises SIGBUS. While a guard lives, such a page of `mapping` and
// those after it read as zeros instead. The first guard installs the handler, which passes any other SIGBUS on.
class ShrinkGuard {
 public:
  explicit ShrinkGuard(std::string_view mapping);
  ShrinkGuard(const ShrinkGuard&) = delete;
  ShrinkGuard& operator=(const ShrinkGuard&) = delete;
  ~ShrinkGuard();

  bool lost_pages() const;

  struct Slot;

 private:
  Slot* slot_;
};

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

// The errors of both are a predicate, such as "is in UTF-16", for the caller to put the file's name before.

// Without a byte-order mark. Throws for UTF-16.
std::string_view utf8_text(std::string_view bytes);

// utf8_text() of a small file that a user wrote. It may be a pipe, whose writer has a minute.
std::string read_text_file(const std::filesystem::path& path, uint64_t most_bytes);

}  // namespace rackgauge
