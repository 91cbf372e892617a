// Whose fault each gap was, from made-up evidence.
#include "bench/culprits/gap_culprits.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace rackgauge {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A second on CPU 3, whose switches were recorded.
struct GapScene {
  void gap(Nanos start_ms, Nanos length_ms, uint8_t queued_percent = 100) {
    gaps.spans.push_back({start_ms * kMillisecond, (start_ms + length_ms) * kMillisecond, true, queued_percent});
  }
  void backup_runs(Nanos start_ms, Nanos length_ms) {
    const Nanos length = length_ms * kMillisecond;
    occupancy.occupations.push_back({start_ms * kMillisecond, start_ms * kMillisecond + length, {{{0, length}}}});
  }
  void interrupts(int times, Nanos length) {
    for (int each = 0; each < times; ++each)
      gaps.spans.push_back({each * kSecond / times, each * kSecond / times + length});
  }

  // "kind name milliseconds" for each.
  std::vector<std::string> culprits() const {
    std::vector<std::string> words;
    for (const Culprit& each : find_culprits(gaps, evidence).culprits)
      words.push_back(fmt::format("{} {} {}", name_of(kCulpritKinds, each.kind), each.name, each.time / kMillisecond));
    return words;
  }

  Gaps gaps;
  Occupancy occupancy{.occupants = {{"backup", 4121}}};
  CpuInterrupts counts{.usual_timers = 300};
  CpuEvidence evidence{.cpu = 3, .length = kSecond, .occupancy = &occupancy, .interrupts = [this] { return counts; }};
};

TEST(GapCulprits, AProcessGetsOnlyTheTimeInWhichTheWorkerWaited) {
  GapScene scene;
  scene.backup_runs(0, 900);
  scene.gap(100, 20);
  scene.gap(200, 100, 10);  // Asleep for the first 90 ms.
  scene.gap(400, 300, 0);   // Stopped.
  EXPECT_THAT(scene.culprits(), ElementsAre("process backup 30"));
}

TEST(GapCulprits, WhoRunsWhileTheWorkerIsThrottledIsABystander) {
  GapScene scene;
  scene.backup_runs(0, 1000);
  for (Nanos period = 0; period < 1000; period += 100) {
    scene.gap(period + 10, 4);
    scene.gap(period + 30, 70);
  }
  // The kernel's sum has another CPU's 700 ms too.
  scene.evidence.throttling = {"/batch", 1400 * kMillisecond, 10};
  EXPECT_THAT(scene.culprits(), ElementsAre("quota /batch 700", "process backup 40"));
}

TEST(GapCulprits, ALittleThrottlingDoesNotExcuseANeighbour) {
  GapScene scene;
  scene.backup_runs(100, 50);
  scene.gap(100, 50);
  scene.gap(300, 6);
  scene.evidence.throttling = {"/batch", 6 * kMillisecond, 1};
  EXPECT_THAT(scene.culprits(), ElementsAre("process backup 50", "quota /batch 6"));
}

TEST(GapCulprits, WithoutRecordsAWaitIsAnUnnamedProcessOnlyIfOthersRan) {
  GapScene scene;
  scene.gap(100, 40);
  scene.evidence.occupancy = nullptr;
  scene.evidence.unnamed_reason = "it takes a privilege";
  EXPECT_THAT(scene.culprits(), IsEmpty());
  scene.evidence.others_ran = 40 * kMillisecond;
  const Culprit culprit = find_culprits(scene.gaps, scene.evidence).culprits.at(0);
  EXPECT_EQ(std::tuple(culprit.name, culprit.pid, culprit.reason),
            std::tuple("", std::nullopt, "it takes a privilege"));
}

TEST(GapCulprits, OurOwnProcessAndWorkersAreSaidToBeOurs) {
  GapScene scene;
  scene.gap(100, 40);
  scene.evidence.shared_with = OwnProcess::kOtherEnd;
  EXPECT_EQ(find_culprits(scene.gaps, scene.evidence).culprits.at(0).own, OwnProcess::kOtherEnd);
  scene.backup_runs(100, 40);
  scene.evidence.own_pid = 4121;
  EXPECT_EQ(find_culprits(scene.gaps, scene.evidence).culprits.at(0).own, OwnProcess::kThisEnd);
}

TEST(GapCulprits, ASampleStandsForOnePeriodOfWaiting) {
  GapScene scene;
  scene.occupancy.sample_period = 4 * kMillisecond;
  scene.occupancy.occupations = {{100'500'000, 100'500'001, {{{0, 1}}}}};
  for (Nanos start = 100; start < 1000; start += 100) scene.gap(start, 1);
  EXPECT_THAT(scene.culprits(), ElementsAre("process backup 4"));
}

TEST(GapCulprits, WhoRanOnlyInTheWarmUpHasNoTime) {
  GapScene scene;
  scene.backup_runs(100, 300);
  scene.gap(100, 300);
  scene.evidence.window = {390 * kMillisecond, kSecond};
  EXPECT_THAT(scene.culprits(), ElementsAre("process backup 10"));
  scene.occupancy.occupants[0].ran = 300 * kMillisecond;
  EXPECT_EQ(list_cpu_users(scene.evidence).culprits.at(0).time, 10 * kMillisecond);
  scene.evidence.window.start = 400 * kMillisecond;
  EXPECT_THAT(scene.culprits(), IsEmpty());
  EXPECT_THAT(list_cpu_users(scene.evidence).culprits, IsEmpty());
}

TEST(GapCulprits, ShortWaitsGoToAProcessUnlessTheyCanBeWakeUps) {
  GapScene scene;
  for (Nanos start = 0; start < kSecond; start += kMillisecond)
    scene.gaps.spans.push_back({start, start + 50 * kMicrosecond, true, 100});
  scene.evidence.workers_sleep = true;
  scene.occupancy.sample_period = 4 * kMillisecond;
  EXPECT_THAT(scene.culprits(), IsEmpty());
  for (Nanos time = 10 * kMicrosecond; time < kSecond; time += 100 * kMillisecond)
    scene.occupancy.occupations.push_back({time, time + 1, {{{0, 1}}}});
  EXPECT_THAT(scene.culprits(), ElementsAre("process backup 40"));

  scene.evidence.occupancy = nullptr;
  scene.evidence.unnamed_reason = "it takes a privilege";
  scene.evidence.others_ran = 50 * kMillisecond;
  EXPECT_THAT(scene.culprits(), IsEmpty());
  scene.evidence.workers_sleep = false;
  EXPECT_THAT(scene.culprits(), ElementsAre("process  50"));
}

TEST(GapCulprits, TheKernelsThreadForSoftirqsIsAnInterrupt) {
  GapScene scene;
  scene.occupancy.occupants[0].name = "ksoftirqd/3";
  scene.backup_runs(100, 40);
  scene.gap(100, 40);
  EXPECT_THAT(scene.culprits(), ElementsAre("interrupt ksoftirqd/3 40"));
}

TEST(GapCulprits, TheHypervisorGetsNoMoreThanItStole) {
  GapScene scene;
  scene.gap(100, 200, 0);
  scene.gap(400, 45, 0);
  EXPECT_THAT(scene.culprits(), IsEmpty());
  scene.evidence.steal = 40 * kMillisecond;
  EXPECT_THAT(scene.culprits(), ElementsAre("hypervisor steal 45"));
}

TEST(GapCulprits, AnInterruptMustComeAboutAsOftenAsTheGaps) {
  GapScene scene;
  scene.interrupts(200, 500 * kMicrosecond);
  scene.counts.hard = {{"90", "eth0 (IRQ 90)", 80'000}, {"LOC", "LOC", 250}, {"24", "acpi (IRQ 24)", 3}};
  EXPECT_THAT(scene.culprits(), IsEmpty());
  scene.counts.hard.push_back({"36", "nvme0q1 (IRQ 36)", 210});
  scene.counts.soft = {{"NET_RX", "NET_RX", 80'000}, {"BLOCK", "BLOCK", 210}};
  EXPECT_THAT(scene.culprits(), ElementsAre("interrupt nvme0q1 (IRQ 36) with softirq BLOCK 100"));
  scene.counts.hard.push_back({"IWI", "IWI", 140});
  EXPECT_THAT(scene.culprits(), ElementsAre("interrupt nvme0q1 (IRQ 36) with softirq BLOCK 100"));
  scene.counts.hard[1].count = 700;
  EXPECT_THAT(scene.culprits(), ElementsAre("interrupt LOC or nvme0q1 (IRQ 36) with softirq BLOCK 100"));
  scene.evidence.steal = 100 * kMillisecond;
  EXPECT_THAT(scene.culprits(), ElementsAre("hypervisor steal 100"));
}

TEST(GapCulprits, AQuietCpusInterruptsAreNotEvenCounted) {
  GapScene scene;
  scene.interrupts(250, 8 * kMicrosecond);
  scene.evidence.interrupts = []() -> CpuInterrupts { throw std::logic_error("counted"); };
  EXPECT_THAT(scene.culprits(), IsEmpty());
}

TEST(InterruptCounts, FollowTheColumnsOfOnlineCpusAndTheWrap) {
  const auto file = [](uint64_t device, uint64_t timer) {
    return fmt::format(
        "           CPU0       CPU2\n"
        " 36:          7 {:10}  PCI-MSIX-0000:00:02.0    1-edge      mlx5_comp3@pci:0000:3b:00.0\n"
        "LOC:          9 {:10}   Local timer interrupts\n"
        "ERR: {:10}\n",
        device, timer, timer);
  };
  const std::string before = file(4'294'967'290, 100);
  const std::string after = file(4, 600);
  EXPECT_THAT(interrupts_between(before, after, 2),
              ElementsAre(testing::FieldsAre("LOC", "LOC (Local timer interrupts)", 500),
                          testing::FieldsAre("36", "mlx5_comp3@pci:0000:3b:00.0 (IRQ 36)", 10)));
  EXPECT_THAT(interrupts_between(before, after, 0), IsEmpty());
  EXPECT_THAT(interrupts_between(before, after, 1), IsEmpty());
}

}  // namespace
}  // namespace rackgauge
