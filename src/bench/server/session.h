#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "bench/control/channel.h"
#include "bench/server/acceptor.h"
#include "bench/server/resources.h"
#include "bench/step_workers.h"

namespace rackgauge {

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
  void connect(const Run& run, const LinkSpec& spec);
  void serve_step(const Run& run, const control::BeginStep& step, std::optional<StepWorkers>& place);
  void report_step(StepWorkers& workers);
  void report_stats(StepWorkers& workers, const Window& window);
  void send_in_blobs(std::string_view text);
  void refuse_more_streams();

  std::string exchange(std::string_view blob) override;
  Fd open_stream() override;
  std::optional<Address> local_address() const override { return channel_.local_address(); }

  ServerResources& server_;
  const std::string address_;
  const control::Welcome welcome_;
  const std::string run_key_;
  control::Channel channel_;
  std::string phase_ = "setup";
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
