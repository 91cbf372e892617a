#include "bench/plan_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json/codec.h"
#include "base/text.h"
#include "bench/run.h"
#include "runner/command_line.h"
#include "support/errors.h"

namespace rackgauge::cli {
namespace {

void declare_plan(Options& options, Plan& plan) {
  add_plan_options(options, plan);
  add_transport_options(options, plan.workload.tuning);
}

Plan plan_of(std::string_view line) {
  std::vector<std::string> words = {"rackgauge", "bench"};
  for (const std::string_view word : split(trim(line), ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  std::vector<const char*> argv;
  std::ranges::transform(words, std::back_inserter(argv), &std::string::c_str);
  const std::array commands = {make_command<Plan, NoResult>({.info = {"bench"}, .declare = declare_plan})};
  const Invocation invocation = parse_command_line(commands, static_cast<int>(argv.size()), argv.data());
  auto& job = dynamic_cast<TypedJob<Plan, NoResult>&>(*invocation.job);
  complete_from_options(job.plan, job.options);
  return job.plan;
}

TEST(BenchPlan, HasTheDocumentedDefaults) {
  const Plan plan = plan_of("");
  EXPECT_EQ(plan.workload.transport->name, "shm");
  EXPECT_EQ(plan.workload.op, Op::kEcho);
  EXPECT_THAT(plan.sizes, ElementsAre(64));
  EXPECT_EQ(plan.workload.depth, 1);
  EXPECT_EQ(plan.duration, 3 * kSecond);
  EXPECT_EQ(plan.sweep_duration, kSecond);
  EXPECT_EQ(plan.warmup, 200 * kMillisecond);
  EXPECT_EQ(plan.workload.timeout, 5 * kSecond);
  EXPECT_EQ(plan_of("node7").workload.transport->name, "tcp");
}

TEST(BenchPlan, DepthAndSearchesImplyPipeline) {
  for (const char* line : {"--mode pipeline", "--sweep auto", "--slo p99=1ms", "--rate 1Gbit/s", "--sweep 5%,9%"}) {
    EXPECT_EQ(plan_of(line).workload.depth, 128) << line;
  }
  EXPECT_EQ(plan_of("--rate 1k --mode sequential").workload.depth, 1);
  EXPECT_EQ(plan_of("--depth 4").mode, Mode::kPipeline);
  EXPECT_EQ(plan_of("--sweep 1k,2k").mode, Mode::kSequential);
}

TEST(BenchPlan, ASweepStopsAtItsEnd) {
  EXPECT_THAT(plan_of("--sweep 10k:35k:10k").rates, ElementsAre(10e3, 20e3, 30e3));
  EXPECT_EQ(plan_of("--sweep 0.1:0.3:0.1").rates.size(), 3);
  EXPECT_THAT(plan_of("--sweep 5k,1k").rates, ElementsAre(5e3, 1e3));
}

TEST(BenchPlan, ARateIsOfAllThreadsTogether) {
  // 800 Mbit/s are 10^8 bytes a second.
  const Plan bandwidth = plan_of("--rate 800Mbit/s --threads 4 --size 1000,50000 --bidirectional");
  EXPECT_EQ(bandwidth.single_rate(1000), 25'000);
  EXPECT_EQ(bandwidth.single_rate(50'000), 500);
  EXPECT_EQ(plan_of("--rate 1MiB/s").single_rate(64), 16'384);
  EXPECT_EQ(plan_of("--rate 50k --threads 4").single_rate(64), 12'500);
  EXPECT_EQ(plan_of("--qps 50k --threads 4").single_rate(64), 50'000);
  EXPECT_EQ(plan_of("--rate 150% --threads 4").single_rate(64, 1000), 1500);
}

TEST(BenchPlan, ASweepTakesTheUnitsOfARate) {
  EXPECT_THAT(plan_of("--sweep 8Mbit/s:3MB/s:8Mbps --threads 2").rates_per_thread(1000), ElementsAre(500, 1000, 1500));
  EXPECT_THAT(plan_of("--sweep 10%:70%:20%").rates, ElementsAre(0.1, 0.3, 0.5, 0.7));
  EXPECT_THAT(plan_of("--sweep 50%,125%").rates_per_thread(64, 800), ElementsAre(400, 1000));
  EXPECT_THAT(plan_of("--sweep 1k,2k --threads 2").rates_per_thread(64), ElementsAre(1000, 2000));
}

TEST(BenchPlan, ThePeakBeforeAShareIsBriefWhateverTheRunsLength) {
  const auto peak_of = [](const char* line) { return plan_of(line).schedule_for({StepRole::kPeak, 64}).load.duration; };
  EXPECT_EQ(peak_of("--rate 50% --duration 1h"), kSecond);
  EXPECT_EQ(peak_of("--rate 50% --iters 5"), kSecond);
  EXPECT_EQ(peak_of("--rate 50% --duration 100ms"), 100 * kMillisecond);
  EXPECT_EQ(peak_of("--rate 50% --sweep-duration 7"), 7 * kSecond);
}

TEST(BenchPlan, TheRecordHasRatesAsGivenAndForEachThreadWhereThatIsOneFigure) {
  const PlanRecord one_size = record_plan(plan_of("--rate 8Mbit/s --size 1000 --threads 2"));
  EXPECT_EQ(one_size.bytes_per_s, 1e6);
  EXPECT_EQ(one_size.ops_per_s_per_thread, 500);
  const PlanRecord two_sizes = record_plan(plan_of("--rate 8Mbit/s --size 1000,2000"));
  EXPECT_EQ(two_sizes.ops_per_s_per_thread, std::nullopt);
  EXPECT_TRUE(two_sizes.is_paced());
  const PlanRecord shares = record_plan(plan_of("--sweep 25%,50%"));
  EXPECT_EQ(shares.sweep_share_of_peak, (std::vector{0.25, 0.5}));
  EXPECT_FALSE(shares.is_single() || shares.searches());
}

TEST(BenchPlan, ARangeOfSizesDoubles) {
  for (const char* line : {"--size 256:1K", "--size 256..1KiB", "--size 256-2047"})
    EXPECT_THAT(plan_of(line).sizes, ElementsAre(256, 512, 1024)) << line;
  EXPECT_THAT(plan_of("--size 1,1.5K..3K,9000,7:7").sizes, ElementsAre(1, 1536, 3072, 9000, 7));
}

TEST(BenchPlan, SshTakesAUserAndThatHostsCpus) {
  const PeerPlan peer = plan_of("me@node7:99 --ssh --peer-cpus 8191").peer;
  EXPECT_EQ(std::tuple(peer.ssh_destination, peer.host, peer.port), std::tuple("me@node7", "node7", 99));
  EXPECT_FALSE(plan_of("node7").peer.uses_ssh());
}

TEST(BenchPlan, AHostMayCarryItsPort) {
  EXPECT_EQ(plan_of("node7:99").peer.port, 99);
  EXPECT_EQ(plan_of("[::1]:99").peer.host, "::1");
  EXPECT_EQ(plan_of("::1").peer.host, "::1");
}

TEST(BenchPlan, TheOrderOfFlagsDoesNotMatter) {
  std::array<std::string, 6> parts = {"--depth 4", "--op=SEND", "--size 4k,1", "--sweep auto", "--verify", "node7"};
  const auto described = [&] { return to_json(record_plan(plan_of(fmt::format("{}", fmt::join(parts, " "))))); };
  const std::string first = described();
  while (std::ranges::next_permutation(parts).found) ASSERT_EQ(described(), first);
}

TEST(BenchPlan, WhatIsWrongIsRefusedByName) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"--size 0", "--size"},
      {"--size 65M", "--size"},
      {"--size 64,", "--size"},
      {"--op cas --size 64", "--size"},
      {"--op jump", "--op"},
      {"--threads 0", "--threads"},
      {"--threads 1025", "--threads"},
      {"--threads 100 --size 64M", "--threads"},
      {"--depth 65537", "--depth"},
      {"--depth 65536 --size 2M", "--depth"},
      {"--mode sequential --depth 2", "--depth"},
      {"--mode sequential --sweep auto", "--mode"},
      {"--qps 0", "--qps"},
      {"--qps 1k --qps 2k", "--qps"},
      {"--qps 1k --sweep auto", "--qps"},
      {"--qps 1k --slo p99=1ms", "--slo"},
      {"--qps 1Gbit/s", "--rate"},
      {"--rate 1k --qps 1k", "--rate"},
      {"--rate 50% --sweep auto", "--rate"},
      {"--rate 50% --slo p99=1ms", "--rate"},
      {"--rate fast", "Mbit/s"},
      {"--rate 0%", "--rate"},
      {"--rate nan%", "--rate"},
      {"--rate 10001%", "--rate"},
      {"--rate 0Gbit/s", "--rate"},
      {"--rate 1gb/s", "--rate"},
      {"--rate 100Gbit/s --size 1,64K", "--rate"},
      {"--rate 1bit/s --size 1,64M", "--rate"},
      {"--rate 1k,2k", "--sweep"},
      {"--rate 8bit/s --iters 1M", "--rate"},
      {"--sweep 10:90:10%", "--sweep"},
      {"--sweep 1Gbit/s,50%", "--sweep"},
      {"--size 1K:64", "--size"},
      {"--size 0:64", "--size"},
      {"--size 64:", "--size"},
      {"--size 64:1K:2", "--size"},
      {"--size 1:1G", "--size"},
      {"--ssh", "HOST"},
      {"node7 --ssh --token-file absent", "--ssh"},
      {"node7 --ssh --transport verbs --peer perftest", "--ssh"},
      {"me@node7", "--ssh"},
      {"fe80::1", "link-local"},
      {"--peer-cpus 8191", "--peer-cpus"},
      {"--sweep 2k:1k:1k", "--sweep"},
      {"--sweep 1:1G:1", "--sweep"},
      {"--sweep 1k:2k", "--sweep"},
      {"--sweep auto --duration 1", "--sweep-duration"},
      {"--sweep-duration 1", "--sweep-duration"},
      {"--duration 1 --iters 5", "--iters"},
      {"--duration 0", "--duration"},
      {"--duration 91d", "--duration"},
      {"--iters 1G --qps 1", "--iters"},
      {"--arrival poisson", "--arrival"},
      {"--arrival burst:5000 --qps 1k", "--arrival"},
      {"--bw-only --slo p99=1ms", "--bw-only"},
      {"--bw-only --require p99<1ms", "--bw-only"},
      {"--timeout 0", "--timeout"},
      {"--cpus 8191", "--cpus"},
      {"--port 65536", "--port"},
      {"node7:1 --port 2", "--port"},
      {"--transport null --verify", "--verify"},
      {"--transport null node7", "HOST"},
      {"--device eth0", "--device"},
      {"--transport tcp --device absent0", "--device"},
      {"--ctp", "--ctp"},
      {"--transport verbs --ctp", "--ctp"},
      {"--transport verbs --link-mode rm", "--link-mode"},
      {"--transport urma --link-mode um --op read", "--link-mode"},
      {"--transport urma --priority 16", "--priority"},
      {"--transport urma --signal-every 4 --depth 8", "--bw-only"},
      {"--transport urma --echo-by write --depth 2", "--echo-by"},
      {"--transport urma --uboe", "--source-ip"},
      {"--transport null --bidirectional", "--bidirectional"},
      {"--transport verbs --peer perftest", "HOST"},
      {"node7 --transport verbs --peer perftest --op send", "--peer"},
      {"node7 --transport verbs --peer perftest --verify", "--verify"},
      {"--frobnicate", "--frobnicate"}};
  for (const auto& each : cases) {
    EXPECT_THAT(usage_error_of([&] { plan_of(each.first); }), HasSubstr(each.second)) << each.first;
  }
}

TEST(BenchPlan, OneThatWasBuiltInCodeIsHeldToTheSameRanges) {
  const auto complaint = [](Plan plan) { return usage_error_of([&] { complete(plan); }); };
  EXPECT_THAT(complaint({.workload = {.threads = 1025}}), HasSubstr("--threads"));
  EXPECT_THAT(complaint({.workload = {.timeout = 1}}), HasSubstr("--timeout"));
  EXPECT_THAT(complaint({.sizes = {0}}), HasSubstr("--size"));
  EXPECT_THAT(complaint({.rates = {-1}}), HasSubstr("--qps"));
  EXPECT_THAT(complaint({.duration = 0}), HasSubstr("--duration"));
  EXPECT_THAT(complaint({.iters = 0}), HasSubstr("--iters"));
}

TEST(BenchPlan, TheWorkloadReachesTheServerByItsOptions) {
  const Plan plan = plan_of(
      "node7 --transport urma --op write --size 1K,5000 --threads 3 --depth 7 --verify --wait sleep --timeout 1500ms "
      "--bidirectional -M a -M b,c --ctp --priority 0 --peer-eid-index 2 --event-timeout 3ms --qps 5 --seed 9");
  const OptionValues sent = workload_options(plan);
  EXPECT_FALSE(sent.contains("--seed"));
  const Workload got = workload_from(sent);
  EXPECT_EQ(got.transport->name, "urma");
  EXPECT_EQ(
      std::tuple(got.op, got.max_size, got.threads, got.depth, got.verify, got.wait, got.timeout, got.bidirectional),
      std::tuple(Op::kWrite, 5000, 3, 7, true, WaitMode::kSleep, 1500 * kMillisecond, true));
  EXPECT_EQ(got.metrics, "a,b,c");
  EXPECT_EQ(got.tuning.values(), plan.workload.tuning.values());
}

TEST(BenchPlan, AClientSetsOnlyWhatConcernsBothEnds) {
  for (const char* name : {"--token-file", "--cpus", "HOST", "--frobnicate"})
    EXPECT_THAT(error_of([&] { workload_from({{"--transport", "tcp"}, {name, "0"}}); }), HasSubstr("takes no option"));
  EXPECT_THAT(error_of([] { workload_from({}); }), HasSubstr("no transport"));
  EXPECT_THAT(error_of([] { workload_from({{"--transport", "null"}}); }), HasSubstr("no server side"));
}

}  // namespace
}  // namespace rackgauge::cli
