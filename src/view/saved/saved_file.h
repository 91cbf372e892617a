// Opens a file that was saved earlier, by us or by a profiler, and says what it is.
#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/input_file.h"
#include "base/names.h"
#include "view/saved/json_value.h"

namespace rackgauge::saved {

enum class Kind { kBench, kStat, kMesh, kRgpInfo, kOtherDocument, kRecording, kCapture, kPytorchTrace };

inline constexpr auto kKinds = std::to_array<Named<Kind>>({{"bench", Kind::kBench},
                                                           {"stat", Kind::kStat},
                                                           {"mesh", Kind::kMesh},
                                                           {"rgp-info", Kind::kRgpInfo},
                                                           {"other", Kind::kOtherDocument},
                                                           {"agent", Kind::kRecording},
                                                           {"rgp", Kind::kCapture},
                                                           {"pytorch", Kind::kPytorchTrace}});

class File {
 public:
  // Throws if it is empty, cut short, damaged, of no known kind or from a newer schema. It may be gzipped.
  explicit File(const std::string& path);

  // The path, fit for a terminal.
  const std::string& name() const { return name_; }
  Kind kind() const { return kind_; }
  // Such as "a bench result".
  std::string description() const;
  // Throws unless it is one of `kinds`. `hint` says what the command reads.
  void require(std::initializer_list<Kind> kinds, const std::string& hint) const;

  // Of a recording, its first sample. Of a capture, null. Records are left out: see for_each_record().
  const Json& document() const { return document_; }
  // Use them within read().
  std::string_view bytes() const { return bytes_; }

  // One at a time: a recording's samples, a stat result's intervals, or a PyTorch trace's events.
  // Returns a warning if lines of a recording were skipped, and else nothing.
  [[nodiscard]] std::string for_each_record(const Take& take) const;

  // Calls `work`. If that finds a key missing or of the wrong type, the error names this file. It is also an
  // error if the file has shrunk.
  template <typename Work>
  decltype(auto) read(Work work) const {
    try {
      return file_.read(work);
    } catch (const Json::exception& exception) {
      throw misshapen(exception);
    }
  }

  // "'NAME' `what`".
  Error error(std::string_view what, std::string hint) const;

 private:
  void inflate();
  void parse();
  Kind kind_of(const Json& document) const;
  std::string for_each_sample(const Take& take) const;
  Error misshapen(const Json::exception& exception) const;

  std::string name_;
  InputFile file_;
  std::string inflated_;
  std::string_view bytes_;
  Kind kind_ = Kind::kCapture;
  Json document_;
};

// Null if `object` is null or lacks the key, so that calls can be nested; a loop over null runs no times.
const Json& member(const Json& object, std::string_view key);

// None if that member is null. For text and for double; whole_at() reads integers.
template <typename Value>
std::optional<Value> optional_at(const Json& object, std::string_view key) {
  const Json& value = member(object, key);
  return value.is_null() ? std::nullopt : std::optional(value.get<Value>());
}

// Exact, and held within 2^62 of zero. It also takes a number that was saved again as 1.7e18.
std::optional<int64_t> whole_at(const Json& object, std::string_view key);

}  // namespace rackgauge::saved
