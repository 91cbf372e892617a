// The life of every command: its outputs, progress, envelope and exit status.
#pragma once

#include <fcntl.h>

#include <csignal>

#include "base/observer.h"
#include "base/socket.h"
#include "runner/command.h"

namespace rackgauge::cli {

// A file or socket would otherwise get the number of one that was closed, and the table with it. What stands in
// fails as a closed one does, and is closed again in a program that we run.
inline void reserve_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/", O_PATH | O_CLOEXEC);
  }
}

// A program that we run would inherit these changes, so it is forked first.
inline void set_up_process() {
  reserve_standard_descriptors();
  // A closed pipe or a file-size limit must be an error that we can report, and must not cost the other outputs.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  raise_open_file_limit();
}

// Standard output or standard error, unbuffered. A failed write does not stop a measurement; it is
// remembered for check_written().
class Console {
 public:
  explicit Console(int fd);

  bool is_terminal() const { return terminal_; }
  // Colour only on a terminal, and not under NO_COLOR.
  Style style() const { return style_; }

  // Returns whether it was written.
  bool print(std::string_view text);
  // Drops the text if nobody is reading and the pipe is full. Safe from any thread.
  void print_if_ready(std::string_view text) const;
  void print_error(const Error& error);

  // The errno of the last write that failed, or 0.
  int write_error() const { return write_error_; }
  // Throws if anything was lost, other than to a reader that chose to stop, such as `head` or a closed terminal.
  void check_written() const;

 private:
  int fd_;
  bool terminal_;
  Style style_;
  int write_error_ = 0;
};

class Runner final : public Observer {
 public:
  // Completes the plan of a job whose options are set, and checks its files. Throws usage errors.
  // `words` is the command line.
  Runner(Job& job, std::vector<std::string> words);

  // Runs the job, and then finish(). A usage error is thrown on, and nothing is written.
  ExitStatus run();
  // Writes the outputs, prints the result and its error, and gives the status. An output that fails does not cost the
  // others. Only a job that may never return, such as a rank of `mesh`, calls this itself.
  ExitStatus finish();

  void result_grew() override;
  void progress(std::string_view what, std::optional<double> done) override;
  void report(std::string_view line) override;
  void log(std::string_view line) override;

  // Where the result's text goes.
  const Console& text_console() const { return text_; }
  Terminal& terminal() { return terminal_; }
  const Files& files() const { return files_; }

 private:
  std::vector<const OutputFile*> open_files();
  void erase_progress();
  // Returns whether `work` succeeded, and else prints why not.
  bool attempt(const std::function<void()>& work);

  Job& job_;
  Files files_;
  std::vector<const OutputFile*> view_files_;  // For each of the job's file views; null if it was not asked for.
  Console text_;
  Console messages_;
  Terminal terminal_;
  Deadline next_progress_;
  Nanos log_interval_;
  size_t progress_width_ = 0;
};

// Runs the job in a Runner, prints what that throws, and gives the program's exit status.
int run_job(Job& job, std::vector<std::string> words);

// Calls `body`, and prints what it throws. For a program's main().
int run_main(const std::function<int()>& body);

}  // namespace rackgauge::cli
