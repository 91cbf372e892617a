#pragma once

#include "base/output_file.h"
#include "mesh/survey.h"

namespace rackgauge::mesh {

// Appends each batch to a file, so that what was measured survives a launcher that kills rank 0 without warning.
// result/mesh/journal.h has the format.
class Journal {
 public:
  // Without a name it writes nothing.
  Journal(std::string name, std::vector<std::string> command) : name_(std::move(name)), command_(std::move(command)) {}

  // These two take the survey's latest batch. If one cannot write, it throws, and the journal stops after its last
  // whole batch.
  void add_paths(const Survey& survey, const Batch& batch);
  void add_results(const Survey& survey);

  void remove();

 private:
  void append(const std::function<void(const Sink&)>& produce);

  std::string name_;
  std::vector<std::string> command_;
  Fd file_;
  bool has_stopped_ = false;
};

}  // namespace rackgauge::mesh
