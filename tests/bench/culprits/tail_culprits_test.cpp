// The culprits' shares of a tail.
#include <gmock/gmock.h>

#include "base/json/codec.h"
#include "bench/control/messages.h"
#include "bench/explain/tail.h"
#include "stats/histogram.h"

namespace rackgauge {
namespace {

// Unpaced operations of the `usual` time, and some that each sat through one gap of the server's.
struct CulpritScene {
  void slow_op(Nanos start, Nanos length, std::optional<Culprit> culprit) {
    worker.sample.ops.push_back({start, start, start + length + usual, start, false, 1});
    if (culprit) server_gap(start, length, *culprit);
  }

  void server_gap(Nanos start, Nanos length, const Culprit& culprit) {
    server_gaps.spans.push_back({start, start + length, true});
    WorkerCulprits& found = server.answering.front();
    found.add_span({start, start + length, found.culprits.size()});
    found.culprits.emplace_back(culprit).time = length;
  }

  Tail tail(const StepCulprits& culprits) {
    Histogram times;
    times.record(usual, 1000);
    for (const SampledOp& op : worker.sample.ops) times.record(op.response());
    const Distribution response = times.take();
    worker.latencies = {response, response};
    return attribute_tail({{response}, {response}}, {&worker, 1}, {{server_gaps}}, culprits, kSecond).value();
  }
  StepCulprits culprits() const { return {{{.pid = 77}, server}, 1, 1, true}; }
  Tail tail() { return tail(culprits()); }

  Nanos usual = kMicrosecond;
  WorkerMeasurement worker{.outcome = {.offered_for = kSecond}};
  Gaps server_gaps;
  EndCulprits server{.answering = {{}}, .pid = 78};
};

const Culprit kBackup{.name = "backup", .pid = 4121, .cpus = {3}};
const Culprit kBatchQuota{.kind = CulpritKind::kQuota, .name = "/batch", .cpus = {3}};

TEST(TailCulprits, ShareTheirEndsPartLargestFirst) {
  CulpritScene scene;
  scene.slow_op(100 * kMillisecond, 19 * kMillisecond, kBatchQuota);
  scene.slow_op(200 * kMillisecond, 40 * kMillisecond, kBackup);
  scene.slow_op(300 * kMillisecond, 31 * kMillisecond, kBackup);
  scene.slow_op(400 * kMillisecond, 10 * kMillisecond, std::nullopt);
  const Tail tail = scene.tail();
  ASSERT_EQ(tail.culprits.size(), 2);
  EXPECT_NEAR(tail.culprits[0].share, 0.71, 1e-4);
  EXPECT_NEAR(tail.culprits[1].share, 0.19, 1e-4);
  EXPECT_THAT(tail.verdict,
              testing::StartsWith("71% of the tail is because `backup` (pid 4121) ran on the server's CPU 3; "));
  EXPECT_EQ(tail.stalls.at(0).culprit, "`backup` (pid 4121)");
}

TEST(TailCulprits, WhoeverIsNamedTheVerdictSaysOnceThatTheServerWasNotSeen) {
  for (int client = 0; client <= 10; ++client) {
    for (int link = 0; client + link <= 10; ++link) {
      for (int named = 0; named <= client; ++named) {
        Tail tail{.shares = {.client = client / 10.0, .link = link / 10.0, .load = (10 - client - link) / 10.0}};
        if (named > 0) tail.culprits.emplace_back(kBackup).share = named / 10.0;
        EXPECT_THAT(describe_tail(tail), testing::HasSubstr("cannot be observed"));
        EXPECT_THAT(describe_tail(tail), testing::Not(testing::ContainsRegex("observed.*observed")));
        tail.shares.server = 0;
        EXPECT_THAT(describe_tail(tail), testing::Not(testing::HasSubstr("observed")));
      }
    }
  }
}

TEST(TailCulprits, OneLeadsTheVerdictUnlessMoreOfTheTailHasNoCulprit) {
  const auto verdict = [](double client, double server, double of_backup) {
    Tail tail{.shares = {.client = client, .server = server, .link = 1 - client - server, .load = 0}};
    Culprit& backup = tail.culprits.emplace_back(kBackup);
    backup.end = RunEnd::kServer;
    backup.share = of_backup;
    return describe_tail(tail);
  };
  EXPECT_THAT(verdict(0.62, 0.35, 0.33), testing::MatchesRegex("62% .*client.*33%.*backup.*"));
  EXPECT_THAT(verdict(0, 0.95, 0.33), testing::MatchesRegex("95% .*server.*33%.*backup.*"));
  EXPECT_THAT(verdict(0, 0.95, 0.5), testing::MatchesRegex("50% .*backup.*"));
}

// As when a timer of TCP's paces every operation: the neighbour runs all through each, and delays none.
TEST(TailCulprits, GapsFarBeyondASlightDelayAreNoEvidence) {
  const auto tail_with = [](Nanos delay, int gaps) {
    CulpritScene scene{.usual = 4 * kSecond};
    scene.slow_op(0, delay, std::nullopt);
    for (int gap = 0; gap < gaps; ++gap) scene.server_gap(gap * 10 * kMillisecond, kMillisecond, kBackup);
    return scene.tail();
  };
  const Tail idle = tail_with(30 * kMillisecond, 100);
  EXPECT_EQ(idle.shares.link, 1);
  EXPECT_THAT(idle.culprits, testing::IsEmpty());
  EXPECT_NEAR(tail_with(30 * kMillisecond, 30).culprits.at(0).share, 1, 1e-3);
  EXPECT_NEAR(tail_with(60 * kMillisecond, 300).culprits.at(0).share, 1, 1e-3);
}

TEST(TailCulprits, OneTimeSliceMakesNoCulpritThoughItIsAllOfTheTail) {
  CulpritScene scene;
  scene.slow_op(0, 4 * kMillisecond, kBackup);
  const Tail tail = scene.tail();
  EXPECT_GT(tail.shares[Cause::kServer], 0.99);
  EXPECT_THAT(tail.culprits, testing::IsEmpty());
}

TEST(TailCulprits, AGapThatDelayedNoSlowOperationHasNoShare) {
  CulpritScene scene;
  scene.slow_op(0, 100 * kMillisecond, kBackup);
  scene.worker.sample.ops.clear();
  scene.slow_op(500 * kMillisecond, 100 * kMillisecond, std::nullopt);
  EXPECT_THAT(scene.tail().culprits, testing::IsEmpty());
}

TEST(TailCulprits, TheOtherEndIsKnownByItsPid) {
  CulpritScene scene;
  scene.slow_op(0, 50 * kMillisecond, Culprit{.name = "rackgauge", .pid = 77});
  EXPECT_EQ(scene.tail().culprits.at(0).own, OwnProcess::kOtherEnd);
}

TEST(TailCulprits, TurnsPoolWhatEachAloneWouldLeaveOut) {
  CulpritScene turn;
  turn.slow_op(0, 6 * kMillisecond, kBackup);
  StepCulprits pooled = turn.culprits();
  pooled.add_turn(turn.culprits(), 500 * kMillisecond);
  turn.slow_op(500 * kMillisecond, 6 * kMillisecond, kBackup);
  const Culprit backup = turn.tail(pooled).culprits.at(0);
  EXPECT_EQ(backup.time, 12 * kMillisecond);
  EXPECT_NEAR(backup.share, 1, 1e-3);
}

TEST(TailCulprits, WithheldNamesAreNotOnTheWireAndTheKindsRemain) {
  CulpritScene scene;
  scene.slow_op(0, 60 * kMillisecond, kBackup);
  scene.slow_op(200 * kMillisecond, 40 * kMillisecond, kBatchQuota);
  scene.server.withhold_names();
  const std::string wire = control::encode_stats({.culprits = scene.server});
  for (const char* secret : {"backup", "4121", "batch", "78"})
    EXPECT_THAT(wire, testing::Not(testing::HasSubstr(secret)));
  scene.server = control::decode_stats(wire).culprits.value();
  const Tail tail = scene.tail();
  EXPECT_EQ(tail.culprits.at(0).kind, CulpritKind::kProcess);
  EXPECT_EQ(tail.culprits.at(1).kind, CulpritKind::kQuota);
}

TEST(TailCulprits, APeerCannotClaimMoreThanItsStalls) {
  CulpritScene scene;
  scene.slow_op(0, 50 * kMillisecond, kBackup);
  scene.slow_op(200 * kMillisecond, 50 * kMillisecond, std::nullopt);
  WorkerCulprits& claims = scene.server.answering.front();
  for (const size_t culprit : {0, 0, 9}) claims.add_span({-kSecond, kSecond, culprit});
  EXPECT_NEAR(scene.tail().culprits.at(0).share, 0.5, 1e-3);
}

}  // namespace
}  // namespace rackgauge
