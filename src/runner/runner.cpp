#include "runner/runner.h"

#include <cerrno>

#include "base/environment.h"
#include "base/version.h"
#include "base/wait.h"

namespace rackgauge::cli {
namespace {

// Work that ends sooner shows no progress.
constexpr Nanos kQuietFor = 500 * kMillisecond;
constexpr Nanos kTerminalInterval = 100 * kMillisecond;
// A log gets a line in place of each redrawing. The pause doubles, so that they never fill it.
constexpr Nanos kFirstLogInterval = 2 * kSecond;

}  // namespace

Console::Console(int fd)
    : fd_(fd),
      terminal_(isatty(fd) == 1),
      style_{.colour = terminal_ && environment("NO_COLOR").empty() && environment("TERM") != "dumb"} {}

bool Console::print(std::string_view text) {
  const bool written = write_all(fd_, text);
  if (!written) write_error_ = errno;
  return written;
}

void Console::print_if_ready(std::string_view text) const {
  pollfd descriptor{.fd = fd_, .events = POLLOUT, .revents = 0};
  if (poll(&descriptor, 1, 0) == 1) write_all(fd_, text);
}

void Console::print_error(const Error& error) {
  print(fmt::format("{} {}\n", style_.bad("rackgauge:"), terminal_text(error.what())));
  if (!error.hint().empty()) print(fmt::format("hint: {}\n", error.hint()));
}

void Console::check_written() const {
  const bool reader_left = write_error_ == EPIPE || (terminal_ && write_error_ == EIO);
  if (write_error_ != 0 && !reader_left) {
    throw Error("cannot write the output: " + errno_text(write_error_), "check where the output is redirected to");
  }
}

Runner::Runner(Job& job, std::vector<std::string> words)
    : job_(job),
      view_files_(open_files()),
      text_(job.info.prints_to_standard_error || files_.take_standard_output() ? STDERR_FILENO : STDOUT_FILENO),
      messages_(STDERR_FILENO),
      terminal_{.print =
                    [this](std::string_view text) {
                      erase_progress();
                      if (!job_.info.is_listing || !files_.take_standard_output()) text_.print(text);
                    },
                .style = text_.style(),
                .warn = [this](std::string_view text) { erase_progress(), messages_.print(text); },
                .warning_style = messages_.style(),
                .result_is_final = false},
      next_progress_(Deadline::after(kQuietFor)),
      log_interval_(kFirstLogInterval) {
  Envelope& envelope = job.envelope();
  envelope.version = kVersionText;
  envelope.command = std::move(words);
  envelope.host = HostInfo::read({});
}

std::vector<const OutputFile*> Runner::open_files() {
  for (const Option& option : job_.options.all()) {
    if (option.is_required && option.typed.empty()) {
      throw usage_error(
          fmt::format("{} is missing", option.letter != 0 ? std::string{'-', option.letter} : option.name),
          fmt::format("see 'rackgauge {} --help'", job_.info.name));
    }
  }
  job_.complete(files_);
  for (const Option& option : job_.options.all()) {
    for (const std::string& name : option.typed) {
      if (option.is_input) files_.reads(name, option.is_positional() ? "" : flag(option.name));
    }
  }
  std::vector<const OutputFile*> view_files;
  for (const Job::FileView& view : job_.file_views) {
    const std::vector<std::string>& names = job_.options[view.option].typed;
    view_files.push_back(names.empty() ? nullptr : &files_.writes(view.option, names.front(), view.kind));
  }
  files_.check();
  return view_files;
}

ExitStatus Runner::run() {
  try {
    job_.run(*this);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    if (error.kind() == ErrorKind::kUsage) {
      erase_progress();
      throw;
    }
    job_.envelope().fail(error);
  }
  return finish();
}

ExitStatus Runner::finish() {
  erase_progress();
  // The files come first: a launcher that has lost a rank is about to kill us.
  bool all_written = true;
  for (size_t index = 0; index < view_files_.size(); ++index) {
    if (view_files_[index] != nullptr && job_.file_views[index].has_content())
      all_written &= attempt([&] { view_files_[index]->write_pieces(job_.file_views[index].write); });
  }
  terminal_.result_is_final = true;
  all_written &= attempt([&] {
    job_.print(terminal_);
    // Text that was lost must not pass for success, unless it was only the messages' companion to a file.
    if (!job_.info.prints_to_standard_error || std::ranges::count(view_files_, nullptr) == std::ssize(view_files_))
      text_.check_written();
  });

  const Envelope& envelope = job_.envelope();
  if (envelope.error) messages_.print_error(Error(envelope.error->message, envelope.error->hint));
  if (job_.info.runs_a_program && (all_written || job_.exit_status() != kExitDone)) return job_.exit_status();
  if (envelope.status == Status::kInterrupted || (!all_written && caught_signal() != 0)) return kExitInterrupted;
  return envelope.status == Status::kOk && all_written ? job_.exit_status() : kExitFailed;
}

bool Runner::attempt(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& exception) {
    erase_progress();
    messages_.print_error(as_error(exception));
    return false;
  }
}

void Runner::result_grew() { job_.print(terminal_); }

void Runner::progress(std::string_view what, std::optional<double> done) {
  constexpr size_t kBarWidth = 24;
  if (!next_progress_.expired()) return;
  std::string line = terminal_text(what);
  if (done) {
    const double share = std::clamp(*done, 0.0, 1.0);
    line = fmt::format("[{:.<{}}] {:>3.0f}% of {}", std::string(static_cast<size_t>(share * kBarWidth), '#'), kBarWidth,
                       100 * share, line);
  }
  if (messages_.is_terminal()) {
    progress_width_ = std::max(progress_width_, line.size());
    messages_.print_if_ready(fmt::format("\r{:<{}}", line, progress_width_));
    next_progress_ = Deadline::after(kTerminalInterval);
  } else if (terminal_.parts_printed == 0) {
    // A result that is printed as it grows shows its own progress.
    messages_.print_if_ready(line + '\n');
    next_progress_ = Deadline::after(std::exchange(log_interval_, 2 * log_interval_));
  }
}

void Runner::report(std::string_view line) {
  erase_progress();
  log(line);
}

void Runner::log(std::string_view line) { messages_.print_if_ready(fmt::format("{}\n", line)); }

// Two wider than the bar, for the ^C that a terminal echoes after it.
void Runner::erase_progress() {
  if (progress_width_ > 0) messages_.print(fmt::format("\r{:{}}\r", "", std::exchange(progress_width_, 0) + 2));
}

int run_job(Job& job, std::vector<std::string> words) {
  ExitStatus status = kExitFailed;
  try {
    status = Runner(job, std::move(words)).run();
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    Console(STDERR_FILENO).print_error(error);
    job.envelope().fail(error);
    status = exit_status_of(error);
  }
  return job.answer_caller(status);
}

int run_main(const std::function<int()>& body) {
  try {
    return body();
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    Console(STDERR_FILENO).print_error(error);
    return exit_status_of(error);
  }
}

}  // namespace rackgauge::cli
