#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace rackgauge::ssh {

// Whether we are in the foreground of a terminal, where ssh can ask for a password.
bool can_prompt();

// A child with pipes for its standard streams. It ends with this object, or with the thread that made it.
class Process {
 public:
  // `words` are the program, which is looked for on the PATH, and its arguments. Throws if it cannot be run.
  explicit Process(const std::vector<std::string>& words);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  // Closes its input, and signals it if that does not end it soon.
  ~Process();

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
  // Asks it to end now.
  void terminate() const;

 private:
  void signal(int number) const;

  Fd input_;
  Fd childs_input_;  // While this is open, send() raises no SIGPIPE.
  Fd output_;
  Fd errors_;
  pid_t pid_ = -1;
  bool leads_a_group_ = !can_prompt();  // Only the terminal's foreground group may read a password.
};

}  // namespace rackgauge::ssh
