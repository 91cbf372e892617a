// The life of one rank of a job, from joining MPI to the end of its process.
#pragma once

#include "base/observer.h"
#include "mesh/job/communicator.h"
#include "mesh/plan.h"

namespace rackgauge::mesh {

// What a rank needs from its program. A watchdog's thread may call these while the main thread is stuck in MPI.
struct RankProgram {
  struct Ending {
    int status;
    bool is_complete;  // The run finished, and each output was written.
  };

  std::unique_ptr<Communicator> (*join_job)();
  // Saves and prints the result as it stands. That of a rank other than 0 is empty, and gives only a status.
  std::function<Ending()> finish;
  // Prints an error that is not part of the result, and returns the exit status that it calls for.
  std::function<int(const Error&)> report;
  // Ends the process without unwinding, since threads may still be serving, or be stuck with a frozen peer.
  void (*exit)(int status);
};

// Only rank 0 fills in `result`. It throws only before the job is joined, and otherwise ends in `program.exit`.
void run_rank(const MeshPlan& plan, MeshResult& result, Observer& observer, const RankProgram& program);

}  // namespace rackgauge::mesh
