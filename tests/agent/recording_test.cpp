#include "agent/outputs/recording.h"

#include <numeric>

#include "agent/outputs/json_line.h"
#include "result/saved_file.h"
#include "sources/registry.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace rackgauge::agent {
namespace {

namespace fs = std::filesystem;
using Seconds = std::vector<int>;

// 2027-01-15T08:00:00Z. The samples bring their own times, so no test waits.
constexpr Nanos kRecordedFrom = 1'800'000'000 * kSecond;

SampleBatch batch_at(int second, int series = 3) {
  sources::ScrapeContext scrape({});
  for (int index = 0; index < series; ++index)
    scrape.add({"drops_total", MetricType::kCounter, ""}, {{"device", std::to_string(index)}}, 37 * second + index);
  sources::Sample sample = scrape.finish();
  sample.source = "network";
  sample.unix_ns = sample.monotonic_ns = kRecordedFrom + second * kSecond;
  return {std::make_shared<sources::Sample>(sample)};
}

class Recordings : public testing::Test {
 protected:
  ExportFunction start(const std::string& name, Rotation rotation = {}, const std::string& host = "node7") {
    const std::string path = folder.path() / name;
    return record_to(path, {.file = path, .rotation = rotation}, {.name = host, .boot_id = "boot"}, nullptr,
                     [this](const std::string& line) { logged += line; });
  }

  static void record(const ExportFunction& send, const Seconds& seconds) {
    for (const int second : seconds) ASSERT_EQ(send(batch_at(second)).problem, "");
  }

  Seconds samples_in(const std::string& name) {
    Seconds seconds;
    warning = SavedFile(folder.path() / name).for_each_line<AgentSample>([&](const AgentSample& sample) {
      seconds.push_back(static_cast<int>((sample.unix_ns - kRecordedFrom) / kSecond));
    });
    return seconds;
  }

  std::vector<std::string> names() const {
    std::set<std::string> sorted;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.path()))
      sorted.insert(entry.path().filename());
    return {sorted.begin(), sorted.end()};
  }

  ScratchFolder folder;
  std::string logged;
  std::string warning;
};

TEST_F(Recordings, ATearAtAnyByteLosesNoWholeSample) {
  // Two frames. A sample is whole without the three bytes that end its frame.
  std::vector<size_t> whole_at;
  for (const Seconds& run : {Seconds{0, 1}, Seconds{2, 3}}) {
    const ExportFunction send = start("whole.zst");
    for (const int second : run) {
      record(send, {second});
      whole_at.push_back(fs::file_size(folder.path() / "whole.zst") - 3);
    }
  }
  const std::string whole = folder.read("whole.zst");
  for (size_t size = 0; size <= whole.size(); ++size) {
    Seconds expected(std::ranges::count_if(whole_at, [&](size_t end) { return end <= size; }));
    std::iota(expected.begin(), expected.end(), 0);
    folder.write("torn.zst", whole.substr(0, size));
    if (!expected.empty()) {
      ASSERT_EQ(samples_in("torn.zst"), expected) << size;
    }
    record(start("torn.zst"), {9});
    expected.push_back(9);
    ASSERT_EQ(samples_in("torn.zst"), expected) << size;
    ASSERT_EQ(warning, "") << size;
  }
  EXPECT_EQ(folder.entries(), 2);
}

TEST_F(Recordings, ZerosThatAPowerCutLeftAreCutOff) {
  record(start("run.zst"), {0, 1});
  const std::string whole = folder.read("run.zst");
  for (const size_t lost : {0, 3, 10}) {
    folder.write("run.zst", whole.substr(0, whole.size() - lost) + std::string(4096, '\0'));
    record(start("run.zst"), {2});
    EXPECT_EQ(samples_in("run.zst"), (lost <= 3 ? Seconds{0, 1, 2} : Seconds{0, 2}));
    EXPECT_EQ(warning, "");
  }
  EXPECT_EQ(folder.entries(), 1);
}

TEST_F(Recordings, ALineOfSeveralBlocksIsCutOffWhole) {
  {
    const ExportFunction send = start("run.zst");
    for (const int second : {0, 1}) send(batch_at(second, 10'000));
  }
  fs::resize_file(folder.path() / "run.zst", fs::file_size(folder.path() / "run.zst") - 20);
  record(start("run.zst"), {2});
  EXPECT_EQ(samples_in("run.zst"), (Seconds{0, 2}));
  EXPECT_EQ(warning, "");
}

TEST_F(Recordings, OtherDamageIsKeptAsideAndNeverDeleted) {
  record(start("run.zst"), {0, 1});
  const std::string damaged = folder.read("run.zst") + "what another program added to the end";
  folder.write("run.zst", damaged);
  record(start("run.zst", {.age = kSecond, .kept = 1}), {2, 3, 4});
  const std::vector<std::string> left = names();
  const auto aside = std::ranges::find_if(left, [](const std::string& name) { return name.ends_with("-damaged.zst"); });
  ASSERT_NE(aside, left.end());
  EXPECT_EQ(folder.read(*aside), damaged);
  EXPECT_EQ(samples_in(*aside), (Seconds{0, 1}));
  EXPECT_THAT(logged, HasSubstr(*aside));
}

TEST_F(Recordings, WarningsAfterTheStartGoToTheExporterAndNotToTheLog) {
  const ExportFunction send = start("run.zst");
  record(send, {0});
  const std::string damaged = folder.read("run.zst") + "what another program added to the end";
  fs::rename(folder.path() / "run.zst", folder.path() / "moved.zst");
  folder.write("run.zst", damaged);
  EXPECT_THAT(send(batch_at(1)).log_lines, testing::ElementsAre(HasSubstr("is damaged")));
  EXPECT_TRUE(send(batch_at(2)).log_lines.empty());
  EXPECT_EQ(logged, "");
}

TEST_F(Recordings, AReaderGoesOnAtTheFrameAfterATear) {
  record(start("one.zst"), {0, 1});
  record(start("two.zst"), {2, 3});
  const std::string one = folder.read("one.zst");
  for (size_t lost = 1; lost < 30; ++lost) {
    folder.write("both.zst", one.substr(0, one.size() - lost) + folder.read("two.zst"));
    EXPECT_THAT(samples_in("both.zst"), testing::IsSupersetOf({0, 2, 3})) << lost;
  }
}

TEST_F(Recordings, OtherFilesAreLeftAlone) {
  record(start("packed.zst"), {0});
  const std::string line = json_line(batch_at(0), {});
  for (const auto& [name, content] : std::map<std::string, std::string>{
           {"notes.zst", "precious"}, {"plain.zst", line}, {"packed.jsonl", folder.read("packed.zst")}}) {
    folder.write(name, content);
    usage_error_of([&, &file = name] { start(file); });
    EXPECT_EQ(folder.read(name), content);
  }
}

TEST_F(Recordings, OnlyAPlainFileThatStaysIsShared) {
  const ExportFunction packed = start("run.zst");
  usage_error_of([&] { start("run.zst"); });
  const ExportFunction plain = start("run.jsonl");
  usage_error_of([&] { start("run.jsonl", {.age = kDay}); });
  record(start("run.jsonl"), {0});
  record(plain, {1});
  record(packed, {2});
  EXPECT_EQ(samples_in("run.jsonl"), (Seconds{0, 1}));
  EXPECT_EQ(samples_in("run.zst"), (Seconds{2}));
}

TEST_F(Recordings, AFileThatWasEmptiedJustBeforeAWriteIsBegunAgain) {
  const ExportFunction send = start("run.zst");
  record(send, {0, 1});
  std::string holed = folder.read("run.zst");
  std::fill_n(holed.begin(), holed.size() - 20, '\0');
  folder.write("run.zst", holed);
  record(send, {2});
  EXPECT_EQ(samples_in("run.zst"), (Seconds{2}));
}

class RecordingsOfEachFormat : public Recordings, public testing::WithParamInterface<const char*> {
 protected:
  static std::string named(std::string_view stem) { return std::string(stem) + GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(, RecordingsOfEachFormat, testing::Values(".jsonl", ".jsonl.zst"));

TEST_P(RecordingsOfEachFormat, NoPieceExceedsTheSizeAndNoSampleIsLost) {
  Seconds all(400);
  std::iota(all.begin(), all.end(), 0);
  record(start(named("run"), {.bytes = 4000}), all);
  Seconds found;
  for (const std::string& name : names()) {
    const uintmax_t size = fs::file_size(folder.path() / name);
    EXPECT_LE(size, 4000);
    EXPECT_TRUE(size > 3500 || name == named("run"));
    std::ranges::copy(samples_in(name), std::back_inserter(found));
  }
  EXPECT_GT(folder.entries(), 2);
  EXPECT_EQ(found, all);
}

TEST_P(RecordingsOfEachFormat, AgeSurvivesARestart) {
  for (const Seconds& run : {Seconds{0, 30}, Seconds{59}, Seconds{60, 61}})
    record(start(named("run"), {.age = kMinute}), run);
  ASSERT_THAT(names(), ElementsAre(named("run-20270115T080000.000Z"), named("run")));
  EXPECT_EQ(samples_in(names().front()), (Seconds{0, 30, 59}));
  EXPECT_EQ(samples_in(named("run")), (Seconds{60, 61}));
}

TEST_P(RecordingsOfEachFormat, OnlyItsOwnOldestPiecesAreDeleted) {
  record(start(named("run"), {.age = kSecond}, "node70"), {0, 1});
  fs::remove(folder.path() / named("run"));
  record(start(named("other")), {2});
  folder.write(named("run-20270115T080001.000Z"), "notes");
  fs::create_symlink(named("other"), folder.path() / named("run-20270115T080002.000Z"));
  fs::copy(folder.path() / named("other"), folder.path() / named("run-20270115T080003.000Z"));
  fs::copy(folder.path() / named("other"), folder.path() / named("run-20270115"));
  std::vector<std::string> expected = names();

  record(start(named("run"), {.age = kSecond, .kept = 2}), {10, 11, 12, 13, 14});
  for (const char* stem : {"run-20270115T080012.000Z", "run-20270115T080013.000Z", "run"})
    expected.push_back(named(stem));
  EXPECT_THAT(names(), testing::UnorderedElementsAreArray(expected));
}

TEST_P(RecordingsOfEachFormat, AClockThatIsSetBackReplacesNoPieceAndCostsNotTheNewest) {
  record(start(named("run"), {.age = kMinute}), {0, 60, 0, 60});
  EXPECT_EQ(folder.entries(), 4);
  record(start(named("set-back"), {.age = kMinute, .kept = 1}), {600, 0, 60});
  EXPECT_EQ(samples_in(named("set-back-20270115T080000.000Z")), (Seconds{0}));
}

TEST_P(RecordingsOfEachFormat, ALinkAndThePermissionsOutliveARotation) {
  fs::permissions(folder.write(named("real"), ""), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(named("real"), folder.path() / named("link"));
  record(start(named("link"), {.age = kSecond}), {0, 1});
  EXPECT_THAT(names(), ElementsAre(named("link"), named("real-20270115T080000.000Z"), named("real")));
  EXPECT_EQ(fs::status(folder.path() / named("real")).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_P(RecordingsOfEachFormat, AnotherProgramMayMoveOrEmptyIt) {
  const ExportFunction send = start(named("run"), {.age = kMinute});
  record(send, {0, 1});
  fs::rename(folder.path() / named("run"), folder.path() / "moved");
  record(send, {2, 3});
  fs::copy(folder.path() / named("run"), folder.path() / "copied");
  fs::resize_file(folder.path() / named("run"), 0);
  record(send, {50, 70});
  EXPECT_EQ(samples_in("moved"), (Seconds{0, 1}));
  EXPECT_EQ(samples_in("copied"), (Seconds{2, 3}));
  EXPECT_EQ(samples_in(named("run")), (Seconds{50, 70}));
}

}  // namespace
}  // namespace rackgauge::agent
