#pragma once

#include "bench/control/channel.h"
#include "bench/control/socket_bridge.h"
#include "bench/remote/remote.h"

namespace rackgauge {

// The client's side of the control protocol.
class ControlClient final : public Remote {
 public:
  // `bridge` is what carries the socket, if anything does.
  ControlClient(Fd socket, Nanos timeout, std::string interface, std::unique_ptr<control::SocketBridge> bridge);

  HostInfo greet(const std::string& token) override;
  Placement configure(const control::Configure& request) override;

  std::string exchange(std::string_view blob) override;
  Fd open_stream() override;
  std::optional<Address> local_address() const override { return channel_.local_address(); }

  void begin_step(const control::BeginStep& step) override;
  void watch(Deadline until, int wake_fd) override;
  control::Status status() const override { return status_; }
  StepReport end_step() override;
  std::optional<ClockPair> compare_clocks(unsigned exchanges) override;
  EndStats review(const Window& window) override;
  void show(const std::string& note) override { channel_.send(control::Note{note}); }

  [[noreturn]] void throw_first_cause(const Error& fault) override { channel_.throw_first_cause(fault); }
  void finish(const StepResult& /*last*/) override { control::send_if_possible(channel_.socket(), control::Goodbye{}); }
  void abandon(const Error& reason) override { channel_.report(reason); }

 private:
  std::string receive_blobs(uint64_t bytes);

  Nanos timeout_;
  std::string interface_;
  std::unique_ptr<control::SocketBridge> bridge_;  // Before the channel, so that it passes on the last words.
  control::Channel channel_;
  Address server_;
  std::string run_;
  std::string run_key_;
  unsigned unanswered_pings_ = 0;
  control::Status status_;
};

}  // namespace rackgauge
