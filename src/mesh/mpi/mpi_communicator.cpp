#include <array>
#include <list>

#include "base/error.h"
#include "mesh/job/communicator.h"
#include "mesh/launch/announcements.h"
#include "mesh/mpi/abi.h"
#include "mesh/mpi/library.h"

namespace rackgauge::mesh {
namespace {

template <typename Abi>
mpi::Api<Abi> load_api(const SharedLibrary& library) {
  return {.MPI_Init_thread = library.require("MPI_Init_thread"),
          .MPI_Comm_set_errhandler = library.require("MPI_Comm_set_errhandler"),
          .MPI_Comm_rank = library.require("MPI_Comm_rank"),
          .MPI_Comm_size = library.require("MPI_Comm_size"),
          .MPI_Isend = library.require("MPI_Isend"),
          .MPI_Improbe = library.require("MPI_Improbe"),
          .MPI_Get_count = library.require("MPI_Get_count"),
          .MPI_Imrecv = library.require("MPI_Imrecv"),
          .MPI_Ibarrier = library.require("MPI_Ibarrier"),
          .MPI_Test = library.require("MPI_Test"),
          .MPI_Wait = library.require("MPI_Wait"),
          .MPI_Finalize = library.require("MPI_Finalize"),
          .MPI_Abort = library.require("MPI_Abort")};
}

void* predefined(const SharedLibrary& library, const char* object) { return library.require(object).address; }
int predefined(const SharedLibrary& /*library*/, int number) { return number; }

template <typename Abi>
class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(const SharedLibrary& library)
      : api_(load_api<Abi>(library)), world_(predefined(library, Abi::kWorld)), byte_(predefined(library, Abi::kByte)) {
    int threads = 0;
    if (api_.MPI_Init_thread(nullptr, nullptr, mpi::kThreadFunneled, &threads) != mpi::kSuccess)
      throw Error("MPI cannot start", "use the library and the launcher of one MPI; 'rackgauge doctor' lists them");
    // Else a message to a dead rank would end this one before it has saved anything.
    api_.MPI_Comm_set_errhandler(world_, predefined(library, Abi::kErrorsReturn));
    // Open MPI 4 would warn of that message, and wait for ever for a launcher that is ending the job to take the
    // warning. This is its --quiet, from now on: set earlier, it would hide why MPI cannot start.
    if (void* const quiet = library.optional("orte_execute_quiet").address) *static_cast<bool*>(quiet) = true;
    api_.MPI_Comm_rank(world_, &rank_);
    api_.MPI_Comm_size(world_, &size_);
  }

  size_t rank() const override { return rank_; }
  size_t size() const override { return size_; }

  void send(size_t to, Tag tag, std::string bytes) override {
    Transfer& transfer = outgoing_.emplace_back(Transfer{{to, std::move(bytes)}});
    const std::string& kept = transfer.message.bytes;
    const int code = api_.MPI_Isend(kept.data(), static_cast<int>(kept.size()), byte_, static_cast<int>(to),
                                    static_cast<int>(tag), world_, &transfer.request);
    if (code != mpi::kSuccess) outgoing_.pop_back();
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
    for (Transfer& transfer : outgoing_) api_.MPI_Wait(&transfer.request, &ignored_);
    if (std::is_same_v<Abi, mpi::MpichAbi> && size_ > 1) line_up();
    api_.MPI_Finalize();
  }

  void abort(int status) override {
    announce_end(status);
    api_.MPI_Abort(world_, status);
  }

 private:
  using Handle = typename Abi::Handle;
  using Status = typename Abi::Status;

  struct Transfer {
    Message message;
    Handle request{};
  };

  // Over UCX's TCP, MPI_Finalize needs each peer's answer to a flush, and stops answering once it has its own answers.
  // It hangs unless every rank has sent its flush before it answers any, so all enter it together after a pause in
  // which none calls MPI.
  void line_up() {
    constexpr Nanos kPauseBeforeFinalize = 200 * kMillisecond;
    Transfer barrier;
    if (api_.MPI_Ibarrier(world_, &barrier.request) != mpi::kSuccess) return;
    while (!has_ended(barrier)) sleep_for(kMillisecond);
    sleep_for(kPauseBeforeFinalize);
  }

  bool has_ended(Transfer& transfer) {
    int done = 0;
    return api_.MPI_Test(&transfer.request, &done, &ignored_) != mpi::kSuccess || done != 0;
  }

  bool begin_receiving(Tag tag, std::list<Transfer>& incoming) {
    int found = 0;
    Handle message{};
    Status status{};
    // MPI_Improbe may make progress only after it has searched its queue, so one call can miss what has arrived.
    for (int look = 0; look < 2 && found == 0; ++look)
      api_.MPI_Improbe(Abi::kAnySource, static_cast<int>(tag), world_, &found, &message, &status);
    if (found == 0) return false;
    int length = 0;
    api_.MPI_Get_count(&status, byte_, &length);
    Transfer& transfer =
        incoming.emplace_back(Transfer{{static_cast<size_t>(status.source), std::string(length, '\0')}});
    if (api_.MPI_Imrecv(transfer.message.bytes.data(), length, byte_, &message, &transfer.request) != mpi::kSuccess)
      incoming.pop_back();
    return true;
  }

  mpi::Api<Abi> api_;
  Handle world_;
  Handle byte_;
  Status ignored_{};
  int rank_ = 0;
  int size_ = 0;
  std::list<Transfer> outgoing_;
  std::array<std::list<Transfer>, 2> incoming_;
};

std::unique_ptr<Communicator> join_through(const mpi::Library& library) {
  if (library.family == MpiFamily::kMpich) return std::make_unique<MpiCommunicator<mpi::MpichAbi>>(library.symbols);
  return std::make_unique<MpiCommunicator<mpi::OpenMpiAbi>>(library.symbols);
}

}  // namespace

std::unique_ptr<Communicator> join_mpi_job() {
  const mpi::Library& library = mpi::launchers_library();
  const Launcher launcher = Launcher::of_this_process();
  std::unique_ptr<Communicator> job = join_through(library);
  // A library that cannot talk to the launcher makes each process a job of its own.
  if (job->size() == 1 && launcher.ranks > 1) {
    job->finalize();
    throw wrong_mpi_error(launcher, fmt::format("{} ({})", library.version(), library.file));
  }
  return job;
}

}  // namespace rackgauge::mesh
