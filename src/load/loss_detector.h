// Decides what became of each operation on a link that may lose, repeat or reorder them. It stands between the worker
// loop and such a link, so the loop hears of every operation exactly once, and a reliable link does without it.
// docs/reference/loss.md gives the rules for users.
//
//   in flight --answer--> completed
//       | deadline
//   overdue ----answer--> completed, with the time that it really took
//       | loss timeout
//   lost -------answer--> still lost, and counted as late
//
// An overdue operation no longer counts against the depth. The deadline can therefore be short, so that a loss hardly
// holds up the operations behind it, while a host that stalls causes no loss.
//
// An operation that a later one has overtaken is overdue a round trip after that, and lost a loss timeout after it.
// While nothing is answered there is no such evidence: one operation falls overdue after each pause, which doubles, so
// that the next one probes the link. Only when the worker has stopped posting can such a silence end in losses.
#pragma once

#include <functional>

#include "load/load_spec.h"
#include "load/longest_spans.h"
#include "transport/datagram.h"

namespace rackgauge {

class LossDetector final : public Initiator {
 public:
  // With more than this many overdue, the oldest is lost at once.
  static constexpr uint32_t kMostOverdue = 2048;

  // What has happened to operations that were overdue.
  struct Settled {
    uint32_t completions = 0;  // How many entries of the batch were filled.
    bool are_lost = false;     // Else they have completed.
  };

  // `now` reads the worker's clock.
  LossDetector(DatagramInitiator& link, const LoadSpec& load, std::function<Nanos()> now);

  uint32_t post(uint64_t first, uint32_t count) override;
  // Gives the operations that completed before their deadline, or else Progress::kOverdue.
  Reaped reap(std::span<Completion> batch) override;
  void wait(Nanos limit) override;
  bool polls_by_system_call() const override { return link_.polls_by_system_call(); }

  // Call after Progress::kOverdue. It may give nothing, if only overdue() has grown.
  Settled settle(std::span<Completion> batch);
  // The operations that are overdue and have not been given out by settle().
  uint32_t overdue() const { return overdue_ + late_answers_.ops + losses_.ops; }

  // From the last answer, or the first post after it, to the last post; empty if that post was answered. After many
  // lost probes it lasts until now, since the link may still be dead.
  Span unanswered_time() const;
  // What has been counted since the last call.
  DatagramCounts take_counts();
  // Corrects the last counts, once the peer has been heard from again. A peer that had stopped has answered by then.
  void add_late_answers(DatagramCounts& counts);

 private:
  enum class State : uint8_t { kInFlight, kOverdue, kCompleted, kLost };

  // Runs of operations that wait to be given to the worker loop.
  struct Runs {
    explicit Runs(size_t capacity) { list.reserve(capacity); }
    void add(uint64_t op);
    uint32_t take(std::span<Completion> batch);

    std::vector<Completion> list;
    uint32_t ops = 0;
  };

  State& state_of(uint64_t op) { return states_[op & mask_]; }
  void take_answers(std::span<const Completion> answers);
  void take_answer(uint64_t op);
  bool lost_probes_before(uint64_t op, uint32_t count) const;
  void add_receiver_drops(DatagramCounts& counts);
  void note_answers(uint64_t first, Nanos now);
  void expire_overtaken(Nanos now);
  void expire_in_silence(Nanos now);
  void skip_settled();
  void make_overdue(uint64_t op);
  void lose(uint64_t op);
  Nanos probe_pause() const;

  DatagramInitiator& link_;
  const std::function<Nanos()> now_;
  const Nanos loss_timeout_;
  const Nanos longest_silence_;
  const uint64_t mask_;
  std::vector<State> states_;
  std::vector<Nanos> overtaken_at_;

  // Operation numbers. Each is the first for which its condition may not hold.
  uint64_t settled_until_ = 0;   // Completed or lost.
  uint64_t released_until_ = 0;  // Not in flight.
  uint64_t stamped_until_ = 0;   // Settled, or has its overtaken_at_.
  uint64_t answered_until_ = 0;  // Answered or overtaken.
  uint64_t posted_ = 0;

  uint32_t overdue_ = 0;
  bool has_news_ = false;  // The worker loop has yet to hear that overdue() has changed.
  Runs on_time_;
  Runs late_answers_;
  Runs losses_;

  // One operation at a time is timed, as in TCP.
  std::optional<uint64_t> timed_op_;
  Nanos timed_since_ = 0;
  std::optional<Nanos> round_trip_;

  Nanos silent_since_ = 0;
  Nanos last_post_ = 0;
  Nanos last_probe_ = 0;
  uint32_t probes_ = 0;       // In this silence.
  uint64_t first_probe_ = 0;  // The first operation that was posted after its first pause.
  bool is_silent_ = false;

  bool ended_in_silence_ = false;  // These two are of the last window.
  Nanos final_blackout_ = 0;

  DatagramCounts counts_;
  std::optional<uint64_t> receiver_drops_;
};

}  // namespace rackgauge
