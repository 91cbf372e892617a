#include "mesh/job/journal.h"

#include "base/input_file.h"
#include "base/json/codec.h"
#include "mesh/judge.h"
#include "mesh/resume.h"
#include "result/saved_file.h"
#include "support/errors.h"
#include "support/scratch_folder.h"
#include "support/simulated_fat_tree.h"

namespace rackgauge::mesh {
namespace {

// Scans a simulated rack of two leaves, with a journal.
struct JournalledScan {
  explicit JournalledScan(const std::string& path) {
    plan.load.workload.transport = &transport;
    plan.journal = path;
    plan.keeps_journal = true;
    result.schema = schema_of(MeshResult::kName);
  }

  // It is killed while that batch, from 1, is under way.
  void run(size_t last_batch = SIZE_MAX) {
    Journal journal(plan, result);
    const Measure measure = tree.measure(simulated_measure(8, faults));
    try {
      run_survey(
          {},
          [&](const Batch& batch, ResultLog& results) {
            journal.add_paths(*survey, batch);
            if (results.batches.size() == last_batch) throw Error("killed");
            measure(batch, results);
            journal.add_results(*survey);
          },
          *survey);
    } catch (const Error&) {
      return;
    }
    fill_result(plan, survey, result);
    journal.add_conclusions();
  }

  Transport transport{.name = "tcp"};
  MeshPlan plan;
  FatTree tree{8, 4};
  std::vector<Planted> faults;
  std::shared_ptr<Survey> survey = std::make_shared<Survey>(Survey{.fleet = Fleet(simulated_nodes(8), {})});
  MeshResult result;
};

class MeshJournal : public testing::Test {
 protected:
  MeshResult read() const { return read_scan(SavedFile(path)); }

  ScratchFolder folder;
  std::string path = folder.write("journal", "");
  JournalledScan scan{path};
};

TEST_F(MeshJournal, OfAFinishedRunIsItsResult) {
  scan.faults = {{{5}, losing(0.01F)}};
  scan.run();
  EXPECT_EQ(to_json(read()), to_json(scan.result));
}

TEST_F(MeshJournal, OfAKilledRunNeverPassesAndNamesTheSendersThatHadNotReported) {
  scan.run(1);
  EXPECT_EQ(read().outcome, Outcome::kInconclusive);
  EXPECT_THAT(read().waiting_for, ElementsAre(0, 1, 2, 3));
}

TEST_F(MeshJournal, OfAKilledRunNamesASlowNodeButDoesNotDrainIt) {
  scan.faults = {{{5}, slowed_to(0.3F)}};
  scan.run(10);
  const MeshResult result = read();
  EXPECT_EQ(std::pair(result.status, result.outcome), std::pair(Status::kInterrupted, std::optional(Outcome::kFail)));
  ASSERT_EQ(result.suspects.size(), 1);
  EXPECT_THAT(result.suspects.front().hosts, ElementsAre("node5"));
  EXPECT_TRUE(result.suspects.front().is_unconfirmed && result.drain.empty());
}

TEST_F(MeshJournal, OfAKilledRunNamesACutAndNoNodeBehindItThoughOneHadDips) {
  scan.tree.faults = {{0, slowed_to(0.3F)}};
  scan.faults = {{{3, 1}, delayed_by(3)}, {{3, 2}, delayed_by(3)}};
  scan.run(15);
  ASSERT_EQ(read().suspects.size(), 1);
  EXPECT_THAT(read().suspects.front().groups, ElementsAre(ElementsAre(0, 1, 2, 3), ElementsAre(4, 5, 6, 7)));
}

TEST_F(MeshJournal, GivesItsLastRunThoughTheOneBeforeEndedInHalfALine) {
  scan.run(4);
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 20);
  JournalledScan second(path);
  second.run();
  EXPECT_EQ(read().outcome, Outcome::kPass);
}

TEST_F(MeshJournal, OfALaterRunLeavesAnEarlierOneAlone) {
  scan.run(4);
  const std::string before = read_text_file(path, kMiB);
  JournalledScan later(path);
  later.plan.keeps_journal = false;
  later.survey->results.batches.emplace_back();
  Journal journal(later.plan, later.result);
  journal.add_paths(*later.survey, {});
  EXPECT_EQ(journal.name(), path + ".2");
  journal.remove();
  EXPECT_EQ(read_text_file(path, kMiB), before);
  EXPECT_FALSE(std::filesystem::exists(path + ".2"));
}

TEST_F(MeshJournal, IsResumedOnTheHostsThatAreLeftInAnyOrder) {
  scan.faults = {{{5}, slowed_to(0.3F)}};
  scan.run(7);
  const SavedScan saved = read_journal(SavedFile(path));
  std::vector<Node> left = simulated_nodes(8);
  left.erase(left.begin() + 2);
  std::ranges::reverse(left);
  const Fleet job(left, {});
  const std::vector<Rank> ranks = ranks_in_scan(saved, job);
  EXPECT_THAT(ranks, ElementsAre(7, 6, 5, 4, 3, 1, 0));

  JournalledScan resumed(folder.write("resumed", ""));
  resumed.faults = scan.faults;
  resumed.survey->fleet = job.within(saved.survey.fleet.hosts(), ranks);
  take_over(saved, *resumed.survey);
  resumed.run();
  std::multiset<Path> scanned;
  for (const PathResult& result : resumed.survey->results.all) {
    if (!resumed.survey->results.is_retest(result) && result.path.from != 2 && result.path.to != 2)
      scanned.insert(result.path);
  }
  EXPECT_EQ(scanned.size(), 7 * 6);
  EXPECT_EQ(std::ranges::adjacent_find(scanned), scanned.end());
  EXPECT_THAT(resumed.result.drain, ElementsAre("node2", "node5"));
  EXPECT_EQ(to_json(read_scan(SavedFile(resumed.plan.journal))), to_json(resumed.result));
}

TEST_F(MeshJournal, IsResumedWithoutBlameForThePathsThatFailedAsARankDied) {
  scan.faults = {{.ranks = {5}, .harm = blocked(), .first_round = 3}};
  scan.run(8);
  JournalledScan resumed(folder.write("resumed", ""));
  take_over(read_journal(SavedFile(path)), *resumed.survey);
  resumed.run();
  EXPECT_EQ(resumed.result.outcome, Outcome::kPass);
  EXPECT_EQ(resumed.survey->results.all.size(), 8 * 7);
}

TEST_F(MeshJournal, IsNotResumedWithOtherFlagsOrHostsOrOnceItHasFinished) {
  scan.plan.measuring_flags = {{"--size", "4K"}};
  scan.run(3);
  const SavedScan saved = read_journal(SavedFile(path));
  EXPECT_THAT(usage_error_of([&] { check_resumable(saved, {}); }), HasSubstr("--size 4K"));
  EXPECT_THAT(usage_error_of([&] { ranks_in_scan(saved, Fleet(simulated_nodes(9), {})); }), HasSubstr("node8"));
  JournalledScan(path).run();
  EXPECT_THAT(usage_error_of([&] { check_resumable(read_journal(SavedFile(path)), {}); }), HasSubstr("finished"));
}

}  // namespace
}  // namespace rackgauge::mesh
