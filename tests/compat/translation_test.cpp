#include "compat/translation.h"

#include <fmt/format.h>

#include "support/errors.h"

namespace rackgauge::compat {
namespace {

using ::testing::Contains;
using ::testing::IsSupersetOf;
using Tuning = TransportOptions::Values;

class DropInLine : public ::testing::Test {
 protected:
  // A line sets the dialect of the whole process.
  void TearDown() override { set_dialect({}); }

  // "ib_write_bw -s 64" is perftest's, and "write_bw -s 64" urma_perftest's.
  static DropInPlan plan_of(std::string_view text) {
    const bool is_perftest = text.starts_with("ib_");
    const std::vector<std::string_view> pieces = split(text.substr(is_perftest ? 3 : 0), ' ');
    const std::vector<std::string> words(pieces.begin() + 1, pieces.end());
    const std::vector<ToolFlag> flags = is_perftest ? perftest_flags() : urma_flags(false);
    Options options;
    add_tool_options(options, flags);
    const std::vector<std::string> operands = parse_tool_line(flags, words, options);
    DropInPlan plan;
    Translation line(flags, options, operands, TestKind::parse(pieces.front()).value(), plan);
    translate(line, is_perftest ? Tool::kPerftest : Tool::kUrmaPerftest);
    return plan;
  }

  static Tuning tuning_of(std::string_view text) { return plan_of(text).bench.workload.tuning.values(); }
  static std::string refusal_of(std::string_view text) {
    return usage_error_of([&] { plan_of(text); });
  }
};

TEST_F(DropInLine, FlagsOfThePathReachTheAdapter) {
  EXPECT_THAT(tuning_of("ib_write_bw -u 18 --retry_count 5 -S 1 --tclass 104 -L 9 --flow_label 6 --pkey_index 2"),
              IsSupersetOf(Tuning{{"ack-timeout", "18"},
                                  {"retry-count", "5"},
                                  {"service-level", "1"},
                                  {"tclass", "104"},
                                  {"hop-limit", "9"},
                                  {"flow-label", "6"},
                                  {"pkey-index", "2"},
                                  {"first-device", ""}}));
}

TEST_F(DropInLine, TcpRefusesWhatAnAdapterWouldInTheSameWords) {
  for (const std::string line :
       {"ib_write_bw -c UD", "ib_write_bw -m 1000", "ib_write_lat -e", "ib_send_bw -c UD -R", "ib_write_bw -S 16",
        "ib_send_bw -r 4 --recv_post_list 8", "ib_write_bw -I 5000", "write_bw -p 2", "write_bw --sge_num 3",
        "read_bw --enable_imm", "write_bw --enable_credit", "write_bw --dscp 4", "send_bw --ctp -s 4097",
        "send_bw -a17", "write_bw -J 3 --jettys_pre_jfr 2"}) {
    EXPECT_EQ(refusal_of(line + " -d tcp"), refusal_of(line + " -d adapter0")) << line;
  }
}

TEST_F(DropInLine, TcpTakesTheTrafficClassAsADscpAndTheSourceAddress) {
  const DropInPlan plan = plan_of("ib_write_bw -d tcp --tclass 104 --bind_source_ip 127.0.0.2 127.0.0.1");
  EXPECT_EQ(plan.bench.workload.tuning.values(), (Tuning{{"dscp", "26"}, {"source-address", "127.0.0.2"}}));
  EXPECT_THAT(plan.notices, IsEmpty());
  EXPECT_EQ(tuning_of("ib_write_bw -d tcp -R -T 106"), (Tuning{{"dscp", "26"}}));
  EXPECT_THAT(plan_of("ib_write_bw -d tcp -R -T 106").notices, Contains(AllOf(HasSubstr("--tos"), HasSubstr("ECN"))));
  EXPECT_THAT(plan_of("ib_write_bw -d shm --tclass 104").notices, ElementsAre(HasSubstr("not applied: --tclass")));
}

TEST_F(DropInLine, TheHeadingShowsTheQueuesThatThereAre) {
  EXPECT_EQ(plan_of("ib_write_bw -q 2").format.queues, 2U);
  EXPECT_EQ(plan_of("ib_write_bw -q 2 -d tcp").format.queues, 1U);
}

TEST_F(DropInLine, ValuesAreLoweredAsInTheOriginals) {
  EXPECT_EQ(plan_of("ib_write_bw -t 100000 -n 1000").bench.workload.depth, 1000U);
  EXPECT_EQ(tuning_of("ib_write_bw -t 8 -Q 64").at("signal-every"), "8");
  EXPECT_EQ(tuning_of("ib_send_bw -c UD -I 2000").at("inline"), "1024");
  EXPECT_EQ(tuning_of("read_bw -d udma0 -I 64").at("inline"), "0");
}

TEST_F(DropInLine, ABurstIsKeptWhileItFitsTheRun) {
  const std::string paced = "ib_write_bw --rate_limit 1000000 --rate_units p ";
  const auto burst = [&](const char* flags) { return plan_of(paced + flags).bench.arrival.burst; };
  EXPECT_EQ(burst("-t 32 --burst_size 0"), 32U);
  EXPECT_EQ(burst("-n 4000000000 --burst_size 3000000000"), 3'000'000'000U);
  EXPECT_EQ(burst("-D 10 -f 1 --burst_size 4000000"), 4'000'000U);
  EXPECT_THAT(plan_of(paced + "-D 10 -f 1 --burst_size 4000000").notices, IsEmpty());
  EXPECT_THAT(plan_of(paced + "-D 10 -f 1 --burst_size 5000000").notices, ElementsAre(HasSubstr("-D/--duration")));
  EXPECT_EQ(burst("-D 10 -f 1 --burst_size 8000001"), 8'000'000U);
  EXPECT_THAT(plan_of(paced + "-D 10 -f 1 --burst_size 8000001").notices, ElementsAre(HasSubstr("--burst_size")));
}

TEST_F(DropInLine, OnlyACountedClientKeepsSamplesAndTheirNumberIsBounded) {
  EXPECT_TRUE(plan_of("ib_read_lat -H -n 10000000 node7").bench.keeps_every_time);
  EXPECT_THAT(refusal_of("ib_read_lat -H -a -n 434783 node7"), HasSubstr("10000009"));
  for (const char* line : {"ib_read_lat -H", "ib_read_lat -H -D 1 node7"}) {
    EXPECT_FALSE(plan_of(line).bench.keeps_every_time);
    EXPECT_THAT(plan_of(line).notices, ElementsAre(HasSubstr("not applied: -H")));
  }
}

TEST_F(DropInLine, GpuFlagsMeanTheSameInAnyOrder) {
  std::array flags = {std::string("--cuda_mem_type=0"), std::string("--use_cuda=1"), std::string("--use_cuda_dmabuf"),
                      std::string("--use_data_direct")};
  do {
    EXPECT_THAT(tuning_of(fmt::format("ib_write_bw {}", fmt::join(flags, " "))),
                IsSupersetOf(Tuning{{"memory", "cuda:1"}, {"gpu-registration", "dmabuf"}, {"data-direct", ""}}));
  } while (std::ranges::next_permutation(flags).found);
  EXPECT_EQ(tuning_of("ib_read_bw --use_cuda_bus_id=00000000:3B:00.0").at("memory"), "cuda:0000:3b:00.0");
  EXPECT_EQ(tuning_of("ib_write_lat --use_rocm=2 --write_with_imm").at("memory"), "rocm:2");
}

TEST_F(DropInLine, GpuFlagsThatCannotWorkAreRefusedByName) {
  for (const auto& [flags, named] : {std::pair("--use_rocm=0 --use_cuda=0", "--use_rocm"),
                                     {"--use_cuda_bus_id=0:1:0.0 --use_rocm=0", "--use_cuda_bus_id"},
                                     {"--use_cuda_dmabuf", "--use_cuda_dmabuf"},
                                     {"--use_rocm=0 --use_cuda_dmabuf", "--use_cuda_dmabuf"},
                                     {"--use_cuda=0 --use_rocm_dmabuf", "--use_rocm_dmabuf"},
                                     {"--use_cuda=0 --use_cuda_pcie_mapping", "--use_cuda_dmabuf"},
                                     {"--use_cuda=0 --cuda_mem_type=1", "--cuda_mem_type"},
                                     {"--use_cuda=0 --odp", "--odp"},
                                     {"--use_cuda=0 -s 64 -I 64", "--inline_size"},
                                     {"--use_cuda=first", "--use_cuda"},
                                     {"--use_cuda_bus_id=1", "--use_cuda_bus_id"}}) {
    EXPECT_THAT(refusal_of(std::string("ib_write_bw ") + flags), HasSubstr(named)) << flags;
  }
}

TEST_F(DropInLine, DisableNumaWinsOverANode) {
  EXPECT_EQ(plan_of("ib_write_bw --numa_node 0").bench.numa.node, 0);
  const DropInPlan plan = plan_of("ib_write_bw --numa_node 0 --disable_numa");
  EXPECT_TRUE(plan.bench.numa.any);
  EXPECT_THAT(plan.notices, ElementsAre(HasSubstr("not applied: --numa_node")));
}

}  // namespace
}  // namespace rackgauge::compat
