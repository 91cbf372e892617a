// How the ranks of a job talk. mpi/ has the one that is used; nothing else knows MPI.
#pragma once

#include <optional>
#include <string>

namespace rackgauge::mesh {

// Rank 0 both leads and takes part, so it has two.
enum class Box { kLeader, kMember };

struct Letter {
  size_t from;
  std::string bytes;
};

// No call blocks, so every wait is the caller's, and can sleep and have a deadline. One thread uses it.
class Post {
 public:
  Post() = default;
  Post(const Post&) = delete;
  Post& operator=(const Post&) = delete;
  virtual ~Post() = default;

  virtual size_t rank() const = 0;
  virtual size_t size() const = 0;
  // A letter to a rank that has gone is lost without a word.
  virtual void send(size_t to, Box box, std::string bytes) = 0;
  virtual std::optional<Letter> receive(Box box) = 0;

  // Leaves the job in good order. This one does block, until all ranks have called it.
  virtual void leave() = 0;
  // Has the launcher end every rank, and exit with that status.
  virtual void end_job(int status) = 0;
};

}  // namespace rackgauge::mesh
