// The life of every command: its outputs, progress, envelope and exit status.
#pragma once

#include "base/observer.h"
#include "runner/command.h"
#include "runner/console.h"

namespace rackgauge::cli {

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

// Calls `body`, and prints what it throws. For a program's main().
int run_main(const std::function<ExitStatus()>& body);

}  // namespace rackgauge::cli
