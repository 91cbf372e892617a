#include <mpi.h>

#include <array>
#include <list>

#include "base/error.h"
#include "mesh/job/communicator.h"

namespace rackgauge::mesh {
namespace {

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator() {
    int threads = 0;
    if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threads) != MPI_SUCCESS)
      throw Error("MPI cannot start", "use the launcher of the MPI that rackgauge was built with");
    // Else a message to a dead rank would end this one before it has saved anything.
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  size_t rank() const override { return rank_; }
  size_t size() const override { return size_; }

  void send(size_t to, Tag tag, std::string bytes) override {
    Transfer& transfer = outgoing_.emplace_back(Transfer{{to, std::move(bytes)}});
    const std::string& kept = transfer.message.bytes;
    MPI_Isend(kept.data(), static_cast<int>(kept.size()), MPI_BYTE, static_cast<int>(to), static_cast<int>(tag),
              MPI_COMM_WORLD, &transfer.request);
  }

  std::optional<Message> receive(Tag tag) override {
    std::list<Transfer>& incoming = incoming_[static_cast<size_t>(tag)];
    if (incoming.empty() || !has_ended(incoming.front())) {
      for (auto sent = outgoing_.begin(); sent != outgoing_.end();)
        sent = has_ended(*sent) ? outgoing_.erase(sent) : ++sent;
      while (begin_receiving(tag, incoming)) {
      }
    }
    // A sender that froze halfway must not hold up the others.
    for (auto transfer = incoming.begin(); transfer != incoming.end(); ++transfer) {
      if (!has_ended(*transfer)) continue;
      std::optional<Message> message = std::move(transfer->message);
      incoming.erase(transfer);
      return message;
    }
    return std::nullopt;
  }

  void finalize() override {
    for (Transfer& transfer : outgoing_) MPI_Wait(&transfer.request, MPI_STATUS_IGNORE);
    MPI_Finalize();
  }

  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  struct Transfer {
    Message message;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  static bool has_ended(Transfer& transfer) {
    int done = 0;
    return MPI_Test(&transfer.request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done != 0;
  }

  static bool begin_receiving(Tag tag, std::list<Transfer>& incoming) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    // MPI_Improbe may make progress only after it has searched its queue, so one call can miss what has arrived.
    for (int look = 0; look < 2 && found == 0; ++look)
      MPI_Improbe(MPI_ANY_SOURCE, static_cast<int>(tag), MPI_COMM_WORLD, &found, &message, &status);
    if (found == 0) return false;
    int length = 0;
    MPI_Get_count(&status, MPI_BYTE, &length);
    Transfer& transfer =
        incoming.emplace_back(Transfer{{static_cast<size_t>(status.MPI_SOURCE), std::string(length, '\0')}});
    MPI_Imrecv(transfer.message.bytes.data(), length, MPI_BYTE, &message, &transfer.request);
    return true;
  }

  int rank_ = 0;
  int size_ = 0;
  std::list<Transfer> outgoing_;
  std::array<std::list<Transfer>, 2> incoming_;
};

}  // namespace

std::unique_ptr<Communicator> join_mpi_job() { return std::make_unique<MpiCommunicator>(); }

}  // namespace rackgauge::mesh
