#pragma once

#include "base/cgroup_limits.h"
#include "bench/control/channel.h"
#include "bench/server/server.h"
#include "bench/step_workers.h"

namespace rackgauge {

// The memory that all clients together may make a server allocate.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t bytes) : total_(bytes) {}

  // One run's part of it. Throws if there is not that much left.
  class Share {
   public:
    Share(MemoryBudget& budget, const Workload& workload);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { budget_.used_ -= bytes_; }

   private:
    MemoryBudget& budget_;
    uint64_t bytes_;
  };

 private:
  uint64_t total_;
  std::atomic<uint64_t> used_ = 0;
};

// What a server's sessions share.
struct ServerResources {
  const Machine& machine;
  const ServerOptions options;
  ServerHooks& hooks;
  CpuLedger cpus{machine, options.preferred_cpus};
  MemoryBudget memory{CgroupLimits::read(machine.files).memory_bytes / 2};
};

// A connection that has sent its first message. Its proof has yet to be checked.
struct PendingConnection {
  Fd socket;
  std::string address;
  std::string nonce;
  control::Message first_message;
};

// The server's side of one authenticated run, on a thread of its own.
class Session final : private Peer {
 public:
  Session(ServerResources& server, PendingConnection client, control::Welcome welcome, std::string run_key);
  ~Session() override { thread_.join(); }

  const std::string& run() const { return welcome_.run; }
  bool over() const { return over_; }

  // Takes a data connection. Throws unless it proves that it belongs to this run, and one is expected.
  void join(PendingConnection& pending, const control::Join& join);

 private:
  struct Run;

  void work();
  void serve_run();
  void serve_step(const Run& run, const control::BeginStep& step, std::optional<StepWorkers>& place);
  void attend_step(const Run& run, StepWorkers& workers, control::Status told);
  void report_stats(StepWorkers& workers, const Window& window);
  bool may_learn_names(const control::Configure& request) const;
  void send_in_blobs(std::string_view text);
  void refuse_more_streams();

  std::string exchange(std::string_view blob) override { return channel_.exchange(blob); }
  Fd open_stream(const SocketSettings& settings) override;
  std::optional<Address> local_address() const override { return channel_.local_address(); }

  ServerResources& server_;
  const std::string address_;
  const control::Welcome welcome_;
  const std::string run_key_;
  control::Channel channel_;
  std::string phase_ = "setup";
  bool tells_names_ = false;  // Of this host's processes and cgroups.
  // Members, so that a failure is reported before the connections close and the client sees that.
  Flow inbound_;
  Flow outbound_;

  std::mutex stream_mutex_;
  bool expects_streams_ = true;
  Fd joined_stream_;

  std::atomic<bool> over_ = false;
  std::thread thread_;
};

}  // namespace rackgauge
