// Opens a file that was saved earlier, by us or by a profiler, says what it is, and reads it into its struct.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "base/error.h"
#include "base/time.h"
#include "result/catalog.h"

namespace rackgauge {

class JsonError;

class SavedFile {
 public:
  // The kinds that have no schema of ours. Every other kind is a result's kName.
  static constexpr std::string_view kCapture = "GPU capture";
  static constexpr std::string_view kPytorchTrace = "PyTorch trace";

  // Throws if it is empty, of no known kind or from a newer schema. It may be packed by gzip or zstd. The caller knows
  // what a capture looks like, since results know nothing of devices.
  explicit SavedFile(const std::string& path, bool (*is_capture)(std::string_view bytes) = nullptr);

  // The path, fit for a terminal.
  const std::string& name() const;
  const std::string& kind() const { return kind_; }
  // The result of a mesh or its journal, for a ScanReader.
  bool is_scan() const;
  // Such as "a bench result".
  std::string description() const;
  // Throws unless it is one of `kinds`. `hint` says what the command reads.
  void require(std::initializer_list<std::string_view> kinds, const std::string& hint) const;

  // Throws, in words that name the file, if it is damaged or a key has the wrong type. So may a walk over the result's
  // Rows, which stay in the file and keep it open. A result that has a complete_saved() goes through it.
  template <typename Result>
  Result read() const {
    Result result{};
    read_into(result_type(Result::kName), &result);
    if constexpr (requires { complete_saved(result); }) complete_saved(result);
    return result;
  }
  void read_into(const JsonType& type, void* result) const;

  // For a file with a document on each line, such as a recording. Returns a warning if lines had to be left out.
  // `is_wanted` only saves time: it is asked about lines whose Unix time can be seen without parsing them.
  template <typename Line>
  [[nodiscard]] std::string for_each_line(const std::function<void(const Line&)>& take,
                                          const std::function<bool(Nanos)>& is_wanted = {}) const {
    Line line{};
    return read_lines(result_type(Line::kName), &line, &line.schema, is_wanted, [&](bool is_sound) {
      if (is_sound) take(line);
      line = Line();
    });
  }

  // Calls `work` with the unpacked contents. It is an error if the file shrinks meanwhile. Not for a
  // recording, which is never unpacked whole.
  void with_bytes(const std::function<void(std::string_view bytes)>& work) const;

  // "'NAME' `what`".
  Error error(std::string_view what, std::string hint) const;

 private:
  struct Contents;

  std::string find_kind() const;
  std::string kind_of_schema(std::string_view schema) const;
  std::string read_lines(const JsonType& type, void* line, const std::string* schema,
                         const std::function<bool(Nanos)>& is_wanted,
                         const std::function<void(bool is_sound)>& parsed) const;
  Error explained(const JsonError& fault) const;

  std::shared_ptr<Contents> contents_;
  std::string kind_;
};

}  // namespace rackgauge
