#include "mesh/job/leader.h"

#include <deque>

#include "base/version.h"
#include "support/errors.h"
#include "support/simulated_fleet.h"

namespace rackgauge::mesh {
namespace {

// Rank 0's communicator, behind which it plays every member, that of rank 0 too.
class PlayedJob final : public Communicator {
 public:
  explicit PlayedJob(size_t ranks) : ranks_(ranks), nodes_(simulated_nodes(ranks)) {
    for (size_t rank = 0; rank < ranks; ++rank) answer(rank, {.node = nodes_[rank]});
  }

  size_t rank() const override { return 0; }
  size_t size() const override { return ranks_; }
  void finalize() override {}
  void abort(int /*status*/) override {}

  void send(size_t to, Tag tag, std::string bytes) override {
    if (tag == Tag::kLeader) return;
    longest_message = std::max(longest_message, bytes.size());
    const Payload payload = decode({0, bytes});
    if (payload.order && to == freezes_at_second_order) frozen_ = orders_.contains(to);
    if (frozen_ && to == freezes_at_second_order) return;
    if (payload.listen) return take(to, *payload.listen);
    if (payload.order) return take(to, *payload.order);
    if (payload.signal) return take(to, *payload.signal);
    ADD_FAILURE() << "that is a member's message";
  }

  std::optional<Message> receive(Tag tag) override {
    if (tag == Tag::kMember || messages_.empty()) return std::nullopt;
    std::optional<Message> message = std::move(messages_.front());
    messages_.pop_front();
    ready_ += decode(*message).signal == Signal::kReady ? 1 : 0;
    return message;
  }

  Survey run(MeshPlan plan = {}) {
    const Transport transport{.name = "tcp"};
    plan.load.workload.transport = &transport;
    plan.load.workload.timeout = 0;
    plan.grace = kPingPeriod;
    const Machine machine;
    Member self(*this, machine, plan);
    return Leader(*this, self, plan).run({[](const Survey&, const Batch&) {}, [](const Survey&) {}});
  }

  std::optional<size_t> slow;
  std::optional<size_t> freezes_at_second_order;
  std::optional<size_t> cannot_listen;
  std::optional<size_t> loses_its_link;

  size_t longest_message = 0;
  std::set<std::string> secrets;
  std::vector<size_t> ready_at_each_go;

 private:
  void answer(size_t from, Payload payload) { messages_.push_back({from, encode(std::move(payload))}); }

  void report(const Path& path) {
    const float bytes_per_s = kSoundBytesPerS / (path.from == slow || path.to == slow ? 2.0F : 1.0F);
    answer(path.from, {.report = PathReport{{{.path = path, .bytes_per_s = bytes_per_s}}, {""}}});
  }

  void take(size_t rank, const Listen& request) {
    secrets.insert(request.secret);
    answer(rank, {.listening =
                      Listening{{static_cast<uint16_t>(1000 + rank)}, rank == cannot_listen ? "no such address" : ""}});
  }

  void take(size_t rank, const PathOrder& order) {
    EXPECT_EQ(std::pair(size_t{order.path.from}, int{order.port}), std::pair(rank, 1000 + order.path.to));
    orders_[rank] = order.path;
    if (order.together) return answer(rank, {.signal = Signal::kReady});
    report(order.path);
  }

  void take(size_t rank, Signal signal) {
    if (signal == Signal::kPing) answer(rank, {.signal = Signal::kAlive});
    if (signal == Signal::kInventory && rank == loses_its_link) ++nodes_[rank].interfaces[0].link_downs;
    if (signal == Signal::kInventory) answer(rank, {.node = nodes_[rank]});
    if (signal != Signal::kGo) return;
    ready_at_each_go.push_back(ready_);
    report(orders_.at(rank));
  }

  size_t ranks_;
  std::vector<Node> nodes_;
  std::deque<Message> messages_;
  std::map<size_t, Path> orders_;
  size_t ready_ = 0;
  bool frozen_ = false;
};

TEST(MeshLeader, NamesASlowNodeAndTellsEachRankNoMoreInALargeJob) {
  PlayedJob job(512);
  job.slow = 317;
  const Survey survey = job.run();
  EXPECT_FALSE(survey.failure);
  ASSERT_EQ(survey.verdicts.suspects.size(), 1);
  EXPECT_THAT(survey.verdicts.suspects.front().ranks, ElementsAre(317));
  // 8 rounds, and 3 retests both ways.
  EXPECT_EQ(survey.results.all.size(), 8 * 512 + 3 * 2);
  EXPECT_LT(job.longest_message, 512);
}

TEST(MeshLeader, ALinkThatWentDownBetweenItsMeasurementsIsFlapping) {
  PlayedJob job(4);
  job.loses_its_link = 2;
  const std::vector<Suspect> suspects = job.run().verdicts.suspects;
  ASSERT_EQ(suspects.size(), 1);
  EXPECT_THAT(suspects.front().ranks, ElementsAre(2));
  EXPECT_EQ(suspects.front().defect, Defect::kFlapping);
}

TEST(MeshLeader, EachJobHasOneSecretOfItsOwn) {
  PlayedJob one(3);
  PlayedJob other(3);
  one.run();
  other.run();
  EXPECT_THAT(one.secrets, ElementsAre(testing::SizeIs(testing::Ge(32))));
  EXPECT_NE(one.secrets, other.secrets);
}

TEST(MeshLeader, ContendersStartOnlyWhenAllAreReady) {
  PlayedJob job(5);
  job.run({.survey = {.schedule = {.pattern = Pattern::kManyToOne}}});
  EXPECT_THAT(job.ready_at_each_go, ElementsAre(4, 4, 4, 4));
}

TEST(MeshLeader, AFrozenRankEndsTheRunWithWhatWasMeasured) {
  PlayedJob job(6);
  job.freezes_at_second_order = 4;
  const Survey survey = job.run();
  EXPECT_THAT(survey.failure.value_or(Error("")).what(), HasSubstr("round 2 of 5, waiting for rank 4 on node4"));
  EXPECT_THAT(survey.waiting_for, ElementsAre(4));
  EXPECT_GE(survey.results.all.size(), 6 + 2);
}

TEST(MeshLeader, ARankThatCannotListenIsNamed) {
  PlayedJob job(4);
  job.cannot_listen = 2;
  EXPECT_STREQ(job.run().failure.value_or(Error("")).what(), "node2: no such address");
}

TEST(MeshMessages, ACutMessageOrAnotherReleasesIsRefused) {
  std::string bytes = encode({.node = simulated_nodes(1, 2).front()});
  EXPECT_EQ(decode({3, bytes}).node.value_or(Node()).interfaces.at(1).device, "eth1");
  for (size_t length = 0; length < bytes.size(); ++length)
    EXPECT_THAT(error_of([&] { decode({3, bytes.substr(0, length)}); }), HasSubstr("same release"));
  bytes.replace(bytes.find(kVersionText), std::string_view(kVersionText).size(), "99.0");
  EXPECT_THAT(error_of([&] {
                decode({3, bytes});
              }),
              AllOf(HasSubstr("rank 3 runs rackgauge 99.0"), HasSubstr("same release")));
}

TEST(MeshMessages, OneWithoutExactlyOneBodyOrWithoutItsNotesIsRefused) {
  for (const Payload& payload :
       {Payload(), Payload{.node = Node(), .signal = Signal::kGo}, Payload{.report = PathReport{{PathResult()}}}})
    EXPECT_THAT(error_of([&] { decode({3, encode(payload)}); }), HasSubstr("cannot read"));
}

TEST(MeshMessages, AReportKeepsEachFigureExactly) {
  PathResult sent{
      .status = PathStatus::kTimeout, .path = {1, 2, 3}, .step = 4, .flags = 5, .tail_percent = {1, 2, 3, 94}};
  sent.compare_latency = false;
  sent.is_read = true;
  sent.resent = 1.0F / 3;
  sent.receiver.cpu_wait = std::numeric_limits<float>::infinity();
  const PathResult got =
      decode({1, encode({.report = PathReport{{sent}, {"why"}}})}).report.value_or(PathReport()).results.at(0);
  EXPECT_EQ(
      std::tie(got.status, got.path, got.step, got.flags, got.tail_percent, got.resent, got.receiver.cpu_wait),
      std::tie(sent.status, sent.path, sent.step, sent.flags, sent.tail_percent, sent.resent, sent.receiver.cpu_wait));
  EXPECT_TRUE(got.compare_bandwidth && !got.compare_latency && got.is_read && !got.is_peak && std::isnan(got.p50));
}

}  // namespace
}  // namespace rackgauge::mesh
