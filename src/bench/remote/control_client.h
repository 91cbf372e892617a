#pragma once

#include "bench/control/channel.h"
#include "bench/remote/remote.h"

namespace rackgauge {

// The client's side of the control protocol.
class ControlClient final : public Remote {
 public:
  // `test` goes into the Configure message.
  ControlClient(Fd socket, Nanos timeout, std::string interface, std::string test = {});

  HostInfo greet(const std::string& token) override;
  Placement configure(const Plan& plan, const std::optional<CpuRequest>& cpus) override;

  std::string exchange(std::string_view blob) override;
  Fd open_stream() override;
  std::optional<Address> local_address() const override { return channel_.local_address(); }

  void begin_step(const control::BeginStep& step) override;
  void watch(Deadline until, int wake_fd) override;
  control::Status status() const override { return status_; }
  StepReport end_step() override;
  std::optional<ClockPair> compare_clocks(unsigned exchanges) override;
  EndStats stats(const Window& window) override;
  // Between steps.
  void send_note(const std::string& note) { channel_.send(control::Note{note}); }

  [[noreturn]] void throw_first_cause(const Error& fault) override { channel_.throw_first_cause(fault); }
  void finish(const StepResult& /*last*/) override { control::send_if_possible(channel_.socket(), control::Goodbye{}); }
  void abandon(const Error& reason) override { channel_.report(reason); }

 private:
  std::string receive_blobs(uint64_t bytes);

  Nanos timeout_;
  std::string interface_;
  std::string test_;
  control::Channel channel_;
  Address server_;
  std::string run_;
  std::string run_key_;
  unsigned unanswered_pings_ = 0;
  control::Status status_;
};

}  // namespace rackgauge
