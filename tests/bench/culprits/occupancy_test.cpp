// From the kernel's records to who ran when.
#include "bench/culprits/occupancy.h"

#include <gmock/gmock.h>

#include "bench/culprits/wait_parts.h"
#include "support/scratch_folder.h"

namespace rackgauge {
namespace {

constexpr pid_t kWorkerThread = 11;

// A CPU whose switches are recorded, in a host whose processes have names.
struct SwitchedCpu {
  explicit SwitchedCpu(size_t capacity = 1000, Nanos sample_period = 0)
      : builder(0, sample_period, capacity, [this](pid_t pid, Nanos time) { return table.identify(pid, time); }) {
    builder.begin_batch({kWorkerThread});
  }

  void name(pid_t pid, std::string_view text) { table.take({pid, pid, now, cpu::NameRecord{pid, pid, text}}); }
  void fork(pid_t parent, pid_t pid) {
    table.take({parent, parent, now, cpu::TaskRecord{false, pid, parent, pid, parent}});
  }
  void exit(pid_t pid) { table.take({pid, pid, now, cpu::TaskRecord{true, pid, 1, pid, 1}}); }

  void run(pid_t pid, pid_t tid, Nanos length) {
    builder.take({last_pid, last_tid, now, cpu::SwitchRecord{true, true, pid, tid}});
    builder.take({pid, tid, now, cpu::SwitchRecord{false, false, last_pid, last_tid}});
    std::tie(last_pid, last_tid) = std::pair(pid, tid);
    now += length;
  }
  void work(Nanos length) { run(10, kWorkerThread, length); }
  Occupancy finish() { return std::move(builder).finish(now); }

  ProcessTable table{std::nullopt};
  OccupancyBuilder builder;
  pid_t last_pid = 0;
  pid_t last_tid = 0;
  Nanos now = 0;
};

auto is_occupant(const std::string& name, pid_t pid, uint64_t processes, Nanos ran) {
  return testing::FieldsAre(name, pid, processes, ran);
}

TEST(Occupancy, TheWorkerAndTheIdleTaskAreNoOccupantsAndThreadsAreOneProcess) {
  SwitchedCpu cpu;
  cpu.name(50, "java");
  cpu.work(kMillisecond);
  cpu.run(0, 0, kMillisecond);
  for (pid_t thread = 51; thread < 55; ++thread) cpu.run(50, thread, kMillisecond);
  cpu.work(kMillisecond);
  const Occupancy seen = cpu.finish();
  EXPECT_THAT(seen.occupants, testing::ElementsAre(is_occupant("java", 50, 0, 4 * kMillisecond)));
  ASSERT_EQ(seen.occupations.size(), 1);
  EXPECT_EQ(seen.occupations[0].start, 2 * kMillisecond);
  EXPECT_EQ(seen.occupations[0].end, 6 * kMillisecond);
}

TEST(Occupancy, AProcessThatHasExitedKeepsItsNameAndPid) {
  SwitchedCpu cpu;
  cpu.name(1, "cron");
  cpu.fork(1, 70);
  cpu.name(70, "backup\x1b[2J");
  cpu.exit(70);
  cpu.run(70, 70, 30 * kMillisecond);
  const Occupant backup = cpu.finish().occupants.at(0);
  EXPECT_THAT(backup.name, testing::AllOf(testing::StartsWith("backup"), testing::Not(testing::HasSubstr("\x1b"))));
  EXPECT_EQ(backup.pid, 70);
}

TEST(Occupancy, ASeriesOfShortProcessesIsOneOccupantHoweverLong) {
  SwitchedCpu cpu(100);
  cpu.name(60, "make");
  for (pid_t pid = 1000; pid < 101'000; ++pid) {
    cpu.fork(60, pid);
    cpu.name(pid, "cc1");
    cpu.run(pid, pid, kMillisecond);
    cpu.work(kMillisecond);
    cpu.exit(pid);
  }
  const Occupancy seen = cpu.finish();
  EXPECT_THAT(seen.occupants, testing::ElementsAre(is_occupant("cc1", 60, 100'000, 100 * kSecond)));
  EXPECT_EQ(seen.occupations.size(), 100);
  EXPECT_FALSE(seen.is_complete);
}

TEST(Occupancy, TheTimeOfLostRecordsIsNobodys) {
  SwitchedCpu cpu;
  cpu.run(50, 50, kSecond);
  cpu.builder.take({.time = cpu.now, .body = cpu::LostRecord{700}});
  cpu.run(50, 51, kMillisecond);
  const Occupancy seen = cpu.finish();
  EXPECT_EQ(seen.lost_records, 700);
  EXPECT_EQ(seen.occupants.at(0).ran, kMillisecond);
}

TEST(Occupancy, AWaitIsNotMixedWithWhatRanBeforeIt) {
  SwitchedCpu cpu;
  cpu.run(50, 50, 50 * kMillisecond);
  cpu.run(60, 60, 5 * kMillisecond);
  const Occupancy seen = cpu.finish();
  const std::vector<WaitPart> parts = parts_of_wait(seen, 51 * kMillisecond, 55 * kMillisecond);
  ASSERT_EQ(parts.size(), 1);
  EXPECT_EQ(seen.occupants[parts[0].culprit].pid, 60);
  EXPECT_EQ(parts[0].end - parts[0].start, 4 * kMillisecond);
}

TEST(Occupancy, ASampleSpeaksOnlyOfTheWaitThatItFallsIn) {
  SwitchedCpu cpu(1000, 4 * kMillisecond);
  for (const Nanos ms : {4, 8, 12}) cpu.builder.take({50, 50, ms * kMillisecond, cpu::SampleRecord()});
  cpu.builder.take({60, 60, 16 * kMillisecond, cpu::SampleRecord()});
  const Occupancy seen = cpu.finish();
  EXPECT_THAT(parts_of_wait(seen, 5 * kMillisecond, 7 * kMillisecond), testing::IsEmpty());
  const std::vector<WaitPart> parts = parts_of_wait(seen, 7 * kMillisecond, 30 * kMillisecond);
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(std::tuple(parts[0].start, parts[0].end, parts[0].samples), std::tuple(7'000'000, 14'000'000, 2));
  EXPECT_EQ(std::tuple(parts[1].start, parts[1].end, parts[1].samples), std::tuple(14'000'000, 20'000'000, 1));
}

TEST(ProcessTable, AProcessFromBeforeTheRunIsNamedAfterItHasLeftProc) {
  const ScratchFolder folder;
  ProcessTable table(SystemFiles{.procfs = folder.path()});
  const std::filesystem::path comm = folder.write("4121/comm", "backup\n");
  table.read_all();
  std::filesystem::remove(comm);
  EXPECT_EQ(table.identify(4121, 0).name, "backup");
}

}  // namespace
}  // namespace rackgauge
