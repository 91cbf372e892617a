// How the ranks of a job exchange messages. mpi/ implements it, and nothing else knows MPI.
#pragma once

#include <memory>
#include <optional>
#include <string>

namespace rackgauge::mesh {

// Whom a message is for. Rank 0 is both the leader and a member, and receives under both tags.
enum class Tag { kLeader, kMember };

struct Message {
  size_t from;
  std::string bytes;
};

// No call blocks, so every wait is the caller's, and can sleep and have a deadline. One thread uses it.
class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  virtual size_t rank() const = 0;
  virtual size_t size() const = 0;
  // A message to a rank that has gone is lost without an error.
  virtual void send(size_t to, Tag tag, std::string bytes) = 0;
  virtual std::optional<Message> receive(Tag tag) = 0;

  // Leaves the job in good order. This one does block, until all ranks have called it.
  virtual void finalize() = 0;
  // Has the launcher end every rank, and exit with that status.
  virtual void abort(int status) = 0;
};

// Blocks until all ranks have started. Throws if the library does not fit the launcher. Only rackgauge-mesh has it.
std::unique_ptr<Communicator> join_mpi_job();

}  // namespace rackgauge::mesh
