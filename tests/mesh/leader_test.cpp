#include "mesh/job/leader.h"

#include <deque>

#include "support/errors.h"
#include "support/simulated_fleet.h"

namespace rackgauge::mesh {
namespace {

// Rank 0's post, behind which it plays every member, that of rank 0 too.
class PlayedJob final : public Post {
 public:
  explicit PlayedJob(size_t ranks) : ranks_(ranks), nodes_(simulated_nodes(ranks)) {
    for (size_t rank = 0; rank < ranks; ++rank) answer(rank, Hello{nodes_[rank]});
  }

  size_t rank() const override { return 0; }
  size_t size() const override { return ranks_; }
  void leave() override {}
  void end_job(int /*status*/) override {}

  void send(size_t to, Box box, std::string bytes) override {
    if (box == Box::kLeader) return;
    longest_letter = std::max(longest_letter, bytes.size());
    const Message message = decode(bytes);
    if (const auto* order = std::get_if<Order>(&message); order != nullptr && to == freezes_at_second_order)
      frozen_ = orders_.contains(to);
    if (frozen_ && to == freezes_at_second_order) return;
    std::visit([&](const auto& body) { take(to, body); }, message);
  }

  std::optional<Letter> receive(Box box) override {
    if (box == Box::kMember || letters_.empty()) return std::nullopt;
    std::optional<Letter> letter = std::move(letters_.front());
    letters_.pop_front();
    if (const Message message = decode(letter->bytes); std::holds_alternative<Word>(message))
      ready_ += std::get<Word>(message) == Word::kReady ? 1 : 0;
    return letter;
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

  size_t longest_letter = 0;
  std::set<std::string> secrets;
  std::vector<size_t> ready_at_each_go;

 private:
  void answer(size_t from, Message message) { letters_.push_back({from, encode(std::move(message))}); }

  void report(const Path& path) {
    const float bytes_per_s = kSoundBytesPerS / (path.from == slow || path.to == slow ? 2.0F : 1.0F);
    answer(path.from, Report{{{.path = path, .bytes_per_s = bytes_per_s}}, {""}});
  }

  void take(size_t rank, const Listen& request) {
    secrets.insert(request.secret);
    answer(rank, Listening{{static_cast<uint16_t>(1000 + rank)}, rank == cannot_listen ? "no such address" : ""});
  }

  void take(size_t rank, const Order& order) {
    EXPECT_EQ(std::pair(size_t{order.path.from}, int{order.port}), std::pair(rank, 1000 + order.path.to));
    orders_[rank] = order.path;
    if (order.together) return answer(rank, Word::kReady);
    report(order.path);
  }

  void take(size_t rank, Word word) {
    if (word == Word::kPing) answer(rank, Word::kAlive);
    if (word == Word::kInventory && rank == loses_its_link) ++nodes_[rank].interfaces[0].link_downs;
    if (word == Word::kInventory) answer(rank, Hello{nodes_[rank]});
    if (word != Word::kGo) return;
    ready_at_each_go.push_back(ready_);
    report(orders_.at(rank));
  }

  static void take(size_t /*rank*/, const auto& /*message*/) { ADD_FAILURE() << "that is a member's message"; }

  size_t ranks_;
  std::vector<Node> nodes_;
  std::deque<Letter> letters_;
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
  EXPECT_EQ(survey.cells.all.size(), 8 * 512 + 3 * 2);
  EXPECT_LT(job.longest_letter, 512);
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
  EXPECT_GE(survey.cells.all.size(), 6 + 2);
}

TEST(MeshLeader, ARankThatCannotListenIsNamed) {
  PlayedJob job(4);
  job.cannot_listen = 2;
  EXPECT_STREQ(job.run().failure.value_or(Error("")).what(), "node2: no such address");
}

TEST(MeshMessages, ACutMessageOrAnotherReleasesIsRefused) {
  std::string bytes = encode(Hello{simulated_nodes(1, 2).front()});
  EXPECT_EQ(std::get<Hello>(decode(bytes)).node.interfaces.at(1).device, "eth1");
  for (size_t length = 0; length < bytes.size(); ++length)
    EXPECT_THAT(error_of([&] { decode(bytes.substr(0, length)); }), HasSubstr("same release"));
  ++bytes[sizeof(uint64_t)];
  EXPECT_THAT(error_of([&] { decode(bytes); }), HasSubstr("same release"));
}

}  // namespace
}  // namespace rackgauge::mesh
