#pragma once

#include "base/output_file.h"
#include "cli/old_command.h"
#include "mesh/plan.h"
#include "runner/console.h"

namespace rackgauge::cli {

// All that rank 0 writes.
class MeshOutputs {
 public:
  // Throws a usage error unless each file can be written.
  MeshOutputs(const Arguments& arguments, const mesh::MeshPlan& plan);

  void batch_begins(const mesh::Survey& survey, const mesh::Batch& batch);
  void batch_ended(const mesh::Survey& survey);
  // Saves and prints the result. One file that fails does not cost the others.
  ExitStatus finish(const mesh::Survey& survey);

 private:
  void append_to_journal(const std::function<void(const Sink&)>& produce);

  const mesh::MeshPlan& plan_;
  std::optional<OutputFile> json_;
  std::optional<OutputFile> csv_;
  std::string journal_name_;
  bool keep_journal_;
  Fd journal_;
  Console messages_{STDERR_FILENO};
  Nanos start_ = monotonic_ns();
  Nanos next_progress_;
  bool all_written_ = true;
};

}  // namespace rackgauge::cli
