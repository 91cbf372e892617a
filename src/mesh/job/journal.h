#pragma once

#include "base/output_file.h"
#include "mesh/plan.h"

namespace rackgauge::mesh {

// Appends each batch to a file, so that what was measured survives a launcher that kills rank 0 without warning.
// result/mesh/journal.h has the format.
class Journal {
 public:
  // `result` is the run's, and has its envelope. If the plan names no journal, this writes nothing.
  Journal(const MeshPlan& plan, const MeshResult& result) : plan_(plan), result_(result), name_(plan.journal) {}

  // If one of these cannot write, it throws, and the journal stops after its last whole batch. The first two take the
  // survey's latest batch.
  void add_paths(const Survey& survey, const Batch& batch);
  void add_results(const Survey& survey);
  // Once the result is filled in.
  void add_conclusions();

  // Empty unless a file has been begun.
  std::string name() const { return file_.valid() ? name_ : ""; }
  void remove();

 private:
  void open_file();
  void append(const std::function<void(const Sink&)>& produce);

  const MeshPlan& plan_;
  const MeshResult& result_;
  std::string name_;
  Fd file_;
  bool has_stopped_ = false;
};

}  // namespace rackgauge::mesh
