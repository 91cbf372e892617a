// What the rgp commands share.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json/writer.h"
#include "cli/old_command.h"
#include "rgp/progress.h"
#include "runner/console.h"

namespace rackgauge::cli {

OldOption json_option();
OldOption output_option(std::string help);

// At least one.
std::vector<std::string> files_from(const Arguments& arguments, const std::string& positional);

// One run of a command: where its results go, and its progress.
class Session {
 public:
  // Refuses outputs that would replace one of `inputs`, or each other. With a kind of `output`, -o is needed.
  Session(const Arguments& arguments, std::span<const std::string> inputs, const std::optional<FileKind>& output = {});

  // Calls `work` inside the JSON document, which is completed and written even if that throws.
  ExitStatus run(std::string_view schema, const std::function<ExitStatus(JsonWriter&)>& work);

  bool wants_json() const { return json_.has_value(); }
  const OutputFile& output() const { return *output_; }
  Style style() const { return results_.style(); }
  Style warning_style() const { return messages_.style(); }

  void print(std::string_view result);
  void warn(std::string_view message);

  // Shows nothing until the work has lasted a while.
  rgp::Progress progress(std::string what);

 private:
  void erase_progress();

  std::optional<OutputFile> json_;
  std::optional<OutputFile> output_;
  Console results_;
  Console messages_;
  Deadline next_progress_;
  size_t progress_width_ = 0;
};

}  // namespace rackgauge::cli
