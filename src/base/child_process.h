// Runs another program by its arguments, and never through a shell.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/time.h"

namespace rackgauge {

struct ChildLaunch {
  std::vector<std::string> words;  // Its name and its arguments.
  std::string file;                // What to execute. Without it, the name is looked for on the PATH.
  std::string hint;                // The remedy if it cannot be run.
  bool leads_a_group = true;       // Signals then reach its own children too, but it cannot read from the terminal.
  int end_signal = SIGKILL;
};

struct ChildOutput {
  // The last line of its errors, or else of its output: short, and fit for a message.
  std::string last_words() const;

  std::optional<int> status;  // None if it had to be ended.
  bool is_too_long = false;   // That is why; otherwise its time ran out.
  std::string output;
  std::string errors;
};

// A child with pipes for its standard streams. It ends with this object, or with the thread that made it.
class ChildProcess {
 public:
  // Throws if it cannot be run.
  explicit ChildProcess(const ChildLaunch& launch);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Closes its input, and signals it if that does not end it soon. One that is stuck in the kernel is left behind.
  ~ChildProcess();

  pid_t pid() const { return pid_; }

  // Gives it no input, and collects what it prints until it exits. It is ended at the deadline, or once it has printed
  // more than `most_bytes`. A signal that this thread handles ends it too, and throws an Error of kind kInterrupted.
  ChildOutput finish(Deadline deadline, size_t most_bytes);

  // Never waits: a short line is dropped if the child has left a whole pipe unread.
  void send(std::string_view line) const;

  // Each is -1 once it has been read to its end.
  int output_fd() const { return output_.get(); }
  int errors_fd() const { return errors_.get(); }
  // What has arrived, without waiting.
  std::string read_output();
  std::string read_errors();

  // As a shell gives it; none while the child runs.
  std::optional<int> exit_status() const;
  // Sends it the launch's `end_signal`.
  void terminate() const;

 private:
  void signal(int number) const;

  Fd input_;
  Fd childs_input_;  // While this is open, send() raises no SIGPIPE.
  Fd output_;
  Fd errors_;
  pid_t pid_ = -1;
  bool leads_a_group_;
  int end_signal_;
};

}  // namespace rackgauge
