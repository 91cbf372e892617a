#include "mesh/mpi/mpi_post.h"

#include <mpi.h>

#include <array>
#include <list>

#include "base/error.h"

namespace rackgauge::mesh {
namespace {

class MpiPost final : public Post {
 public:
  MpiPost() {
    int threads = 0;
    if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threads) != MPI_SUCCESS)
      throw Error("MPI cannot start", "use the launcher of the MPI that rackgauge was built with");
    // Else a letter to a dead rank would end this one before it has saved anything.
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  size_t rank() const override { return rank_; }
  size_t size() const override { return size_; }

  void send(size_t to, Box box, std::string bytes) override {
    Transfer& transfer = outgoing_.emplace_back(Transfer{{to, std::move(bytes)}});
    const std::string& kept = transfer.letter.bytes;
    MPI_Isend(kept.data(), static_cast<int>(kept.size()), MPI_BYTE, static_cast<int>(to), static_cast<int>(box),
              MPI_COMM_WORLD, &transfer.request);
  }

  std::optional<Letter> receive(Box box) override {
    std::list<Transfer>& incoming = incoming_[static_cast<size_t>(box)];
    if (incoming.empty() || !has_ended(incoming.front())) {
      for (auto sent = outgoing_.begin(); sent != outgoing_.end();)
        sent = has_ended(*sent) ? outgoing_.erase(sent) : ++sent;
      while (begin_receiving(box, incoming)) {
      }
    }
    // A sender that froze halfway must not hold up the others.
    for (auto transfer = incoming.begin(); transfer != incoming.end(); ++transfer) {
      if (!has_ended(*transfer)) continue;
      std::optional<Letter> letter = std::move(transfer->letter);
      incoming.erase(transfer);
      return letter;
    }
    return std::nullopt;
  }

  void leave() override {
    for (Transfer& transfer : outgoing_) MPI_Wait(&transfer.request, MPI_STATUS_IGNORE);
    MPI_Finalize();
  }

  void end_job(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  struct Transfer {
    Letter letter;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  static bool has_ended(Transfer& transfer) {
    int done = 0;
    return MPI_Test(&transfer.request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done != 0;
  }

  static bool begin_receiving(Box box, std::list<Transfer>& incoming) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    // A probe may take in what has arrived only after it has looked.
    for (int look = 0; look < 2 && found == 0; ++look)
      MPI_Improbe(MPI_ANY_SOURCE, static_cast<int>(box), MPI_COMM_WORLD, &found, &message, &status);
    if (found == 0) return false;
    int length = 0;
    MPI_Get_count(&status, MPI_BYTE, &length);
    Transfer& transfer =
        incoming.emplace_back(Transfer{{static_cast<size_t>(status.MPI_SOURCE), std::string(length, '\0')}});
    MPI_Imrecv(transfer.letter.bytes.data(), length, MPI_BYTE, &message, &transfer.request);
    return true;
  }

  int rank_ = 0;
  int size_ = 0;
  std::list<Transfer> outgoing_;
  std::array<std::list<Transfer>, 2> incoming_;
};

}  // namespace

std::unique_ptr<Post> join_mpi_job() { return std::make_unique<MpiPost>(); }

}  // namespace rackgauge::mesh
