#include "profile/thread_tracker.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace rackgauge::profile {
namespace {

using enum ThreadState;

constexpr pid_t kTid = 7;

struct Tracked {
  explicit Tracked(bool estimates_waits = false)
      : threads(
            table,
            {.follows_switches = true, .keeps_slices = true, .keeps_waits = true, .estimates_waits = estimates_waits}) {
    threads.add({kTid, kTid}, "app");
  }

  TraceId at(std::string_view function) {
    return table.trace({table.function(std::nullopt, function, FrameKind::kUser)});
  }

  // Returns the time off the CPU, by function and state.
  std::map<std::pair<std::string, ThreadState>, Nanos> finish(Nanos time) {
    threads.finish(time, result);
    std::move(table).store(result);
    std::map<std::pair<std::string, ThreadState>, Nanos> waits;
    for (const ProfileResult::Stack& stack : result.stacks)
      waits[{result.functions[stack.frames.back()].name, stack.state}] += stack.wait_ns;
    return waits;
  }

  auto times() const {
    const ProfileResult::Times& all = result.times.value();
    return std::array{all.running_ns, all.runnable_ns, all.blocked_ns, all.unknown_ns};
  }

  StackTable table;
  ThreadTracker threads;
  ProfileResult result;
};

TEST(ThreadTracker, AWakeUpPartsBlockingFromWaitingForACpu) {
  Tracked run;
  run.threads.born(kTid, 100);
  run.threads.switched_in(kTid, 103, 0);
  run.threads.will_wait_at(kTid, run.at("read"));
  run.threads.switched_out(kTid, 110, 0, false);
  run.threads.woken(kTid, 150);
  run.threads.switched_in(kTid, 155, 1);
  run.threads.woken(kTid, 156);
  run.threads.switched_out(kTid, 160, 1, true);
  run.threads.switched_in(kTid, 180, 1);
  const auto waits = run.finish(181);
  EXPECT_EQ(run.times(), (std::array<Nanos, 4>{13, 28, 40, 0}));
  EXPECT_EQ(waits, (decltype(waits){{{"[starting]", kRunnable}, 3},
                                    {{"read", kBlocked}, 40},
                                    {{"read", kRunnable}, 5},
                                    {{"[no stack]", kRunnable}, 20}}));
  const ProfileResult::Thread& thread = run.result.threads.at(0);
  EXPECT_EQ(std::tuple(thread.start_ns, thread.life_ns, thread.slices.size(), thread.slices.back().cpu),
            std::tuple(100, 81, 7U, 1U));
}

TEST(ThreadTracker, TheFirstSwitchCorrectsAPresumedState) {
  Tracked run;
  run.threads.found(kTid, kRunning);
  run.threads.switched_in(kTid, 30, 0);
  run.finish(40);
  EXPECT_EQ(run.times(), (std::array<Nanos, 4>{10, 30, 0, 0}));
}

TEST(ThreadTracker, TimeWhoseSwitchesWereLostIsUnknown) {
  Tracked run;
  run.threads.switched_in(kTid, 0, 0);
  run.threads.switched_out(kTid, 10, 0, false);
  run.threads.lost(1, 20, 50);
  run.threads.switched_in(kTid, 60, 0);
  // Another CPU's loss does not concern a thread that runs on this one; a missing switch does.
  run.threads.lost(1, 60, 70);
  run.threads.switched_out(kTid, 80, 0, true);
  run.threads.switched_out(kTid, 85, 0, true);
  run.finish(85);
  EXPECT_EQ(run.times(), (std::array<Nanos, 4>{30, 0, 20, 35}));
}

TEST(ThreadTracker, LooksAtShortWaitsStandForThoseBetweenThem) {
  Tracked run(true);
  Nanos now = 0;
  Nanos next_look = 0;
  const auto wait = [&](std::string_view function, Nanos length) {
    run.threads.switched_out(kTid, now, 0, false);
    for (now += length; next_look < now; next_look += kLookPeriod)
      run.threads.saw_blocked(kTid, next_look, run.at(function));
    run.threads.switched_in(kTid, now, 0);
  };
  for (int round = 0; round < 1000; ++round) {
    wait("long", 25 * kMillisecond);
    wait("medium", 5 * kMillisecond);
    for (int count = 0; count < 100; ++count) wait("short", 201 * kMicrosecond);
  }
  const auto waits = run.finish(now);
  EXPECT_EQ(waits.at({"long", kBlocked}), 25 * kSecond);
  EXPECT_NEAR(to_seconds(waits.at({"medium", kBlocked})), 5, 0.2);
  EXPECT_NEAR(to_seconds(waits.at({"short", kBlocked})), 20.1, 0.2);
  EXPECT_EQ(waits.size(), 3U);
}

TEST(ThreadTracker, OneLookDoesNotNameWhatFailedLooksMissed) {
  Tracked run(true);
  run.threads.switched_out(kTid, 0, 0, false);
  run.threads.saw_blocked(kTid, 1, run.at("seen"));
  run.threads.switched_in(kTid, kMillisecond, 0);
  run.threads.switched_out(kTid, kMillisecond, 0, false);
  EXPECT_LE(run.finish(kSecond).at({"seen", kBlocked}), kLookPeriod);
}

TEST(ThreadTracker, OnlyTheLongestSlicesAndThreadsAreKeptButAllAreCounted) {
  Tracked run;
  constexpr Nanos kThreads = kMostSlices + 10;
  for (pid_t tid = 100; tid < 100 + kThreads; ++tid) {
    run.threads.add({tid, tid}, "child");
    run.threads.switched_in(tid, 0, 0);
    run.threads.end(tid, tid - 99);
  }
  run.finish(kSecond);
  EXPECT_EQ(run.times()[0], kThreads * (kThreads + 1) / 2);
  EXPECT_EQ(run.result.threads.size(), kMostThreads);
  EXPECT_EQ(run.result.threads_dropped, kThreads - kMostThreads);
  EXPECT_EQ(run.result.threads.front().life_ns, kThreads);
  EXPECT_EQ(run.result.slice_floor_ns, 10);
}

RC_GTEST_PROP(ThreadTracker, TimesAndWaitsAddUpToTheLifeWhateverComes,
              (bool estimates, const std::vector<std::pair<uint8_t, uint8_t>>& events)) {
  Tracked run(estimates);
  run.threads.born(kTid, 0);
  Nanos now = 0;
  for (const auto& [kind, delay] : events) {
    now += delay * (100 * kMicrosecond);
    const std::array<std::function<void()>, 7> actions = {[&] { run.threads.switched_in(kTid, now, 0); },
                                                          [&] { run.threads.switched_out(kTid, now, 0, false); },
                                                          [&] { run.threads.switched_out(kTid, now, 0, true); },
                                                          [&] { run.threads.woken(kTid, now); },
                                                          [&] { run.threads.lost(0, now / 2, now); },
                                                          [&] { run.threads.will_wait_at(kTid, run.at("sampled")); },
                                                          [&] { run.threads.saw_blocked(kTid, now, run.at("seen")); }};
    actions[kind % actions.size()]();
  }
  Nanos waited = 0;
  for (const auto& [place, time] : run.finish(now)) waited += time;
  const auto [running, runnable, blocked, unknown] = run.times();
  const Nanos life = running + runnable + blocked + unknown;
  const Nanos off_cpu = runnable + blocked;
  RC_ASSERT(life == now);
  RC_ASSERT(waited == off_cpu);
}

}  // namespace
}  // namespace rackgauge::profile
