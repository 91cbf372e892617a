#include "cli/rgp/common.h"

#include <algorithm>
#include <cmath>

#include "base/safe_text.h"
#include "base/version.h"
#include "cli/common_options.h"

namespace rackgauge::cli {
namespace {

namespace fs = std::filesystem;

constexpr Nanos kQuietFor = 500 * kMillisecond;
constexpr Nanos kTerminalInterval = 100 * kMillisecond;
constexpr Nanos kLogInterval = 2 * kSecond;

bool takes_standard_output(const std::optional<OutputFile>& file) { return file && file->is_standard_output(); }

}  // namespace

OldOption json_option() { return {"--json", "FILE", "The result; '-' is standard output"}; }

OldOption output_option(std::string help) { return {"--output", "OUT", std::move(help), false, 'o'}; }

std::vector<std::string> files_from(const Arguments& arguments, const std::string& positional) {
  if (!arguments.has(positional)) throw usage_error(positional + " is missing", "name the file to read; see --help");
  return arguments.all(positional, std::identity());
}

Session::Session(const Arguments& arguments, std::span<const std::string> inputs, const std::optional<FileKind>& output)
    : json_(output_from(arguments, "--json", std::nullopt)),
      output_(output_from(arguments, "--output", std::nullopt)),
      results_(takes_standard_output(json_) || takes_standard_output(output_) ? STDERR_FILENO : STDOUT_FILENO),
      messages_(STDERR_FILENO),
      next_progress_(Deadline::after(kQuietFor)) {
  if (output && !output_) throw usage_error("-o is missing", "name the file to write, as in '-o OUT'");
  if (json_ && output_ && json_->is_same_as(*arguments.text("--output"))) {
    throw usage_error("--json and -o name the same file", "give each its own");
  }
  for (const std::string& input : inputs) {
    if ((json_ && json_->is_same_as(input)) || (output_ && output_->is_same_as(input))) {
      throw usage_error(fmt::format("'{}' is an input, and is never overwritten", terminal_text(input)),
                        "write to another file");
    }
  }
  if (output) output_->check_kind(*output);
}

ExitStatus Session::run(std::string_view schema, const std::function<ExitStatus(JsonWriter&)>& work) {
  if (json_) json_->check_kind(FileKind::of_schema(schema));
  ExitStatus status = kExitFailed;
  std::optional<Error> failure;
  const auto produce = [&](const Sink& sink) {
    Buffer buffer(sink);
    JsonWriter json(buffer);
    json.open_object();
    json.add("schema", schema);
    json.add("version", kVersionText);
    try {
      status = work(json);
    } catch (const std::exception& exception) {
      failure = caught_signal() != 0 ? Error("interrupted", {}, ErrorKind::kInterrupted) : as_error(exception);
    }
    erase_progress();
    while (json.depth() > 1) json.close();
    const bool interrupted = failure && failure->kind() == ErrorKind::kInterrupted;
    json.add("status", interrupted ? "interrupted" : status == kExitDone ? "ok" : "failed");
    if (failure) {
      json.open_object("error");
      json.add("message", failure->what());
      json.add_known("hint", failure->hint());
      json.close();
    } else {
      json.add("error", std::nullopt);
    }
    json.close();
    buffer.flush();
  };
  json_ ? json_->write_pieces(produce) : produce([](std::string_view) {});
  if (failure) throw Error(terminal_text(failure->what()), failure->hint(), failure->kind());
  results_.check_written();
  return status;
}

void Session::print(std::string_view result) {
  erase_progress();
  results_.print(result);
}

void Session::warn(std::string_view message) {
  erase_progress();
  messages_.print(message);
}

rgp::Progress Session::progress(std::string what) {
  return [this, what = terminal_text(fs::path(std::move(what)).filename().native())](double done) {
    constexpr size_t kBarWidth = 24;
    constexpr size_t kLongestName = 40;
    if (!next_progress_.expired()) return;
    next_progress_ = Deadline::after(messages_.is_terminal() ? kTerminalInterval : kLogInterval);
    const std::string bar =
        fmt::format("[{:.<{}}] {:>3.0f}% of {:.{}}", std::string(static_cast<size_t>(done * kBarWidth), '#'), kBarWidth,
                    100 * done, what, kLongestName);
    if (messages_.is_terminal()) progress_width_ = bar.size();
    messages_.print_if_ready(messages_.is_terminal() ? '\r' + bar : bar + '\n');
  };
}

// Two wider than the bar, for the ^C that a terminal echoes after it.
void Session::erase_progress() {
  if (progress_width_ > 0) messages_.print(fmt::format("\r{:{}}\r", "", std::exchange(progress_width_, 0) + 2));
}

}  // namespace rackgauge::cli
