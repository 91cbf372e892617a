// Grouping, opening and scaling, on a made-up sysfs and a kernel that the test plays.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <fstream>
#include <functional>

#include "cpu/count/meter.h"

namespace rackgauge::cpu {
namespace {

using Kind = Obstacle::Kind;

class FakeKernel final : public Kernel {
 public:
  struct Opened {
    perf_event_attr attributes;
    Place place;
  };

  Fd open(const perf_event_attr& attributes, Place place, int leader) override {
    errno = refusal({attributes, place}, leader < 0 ? 0 : groups[leader].size());
    if (errno != 0) return {};
    Fd descriptor(::open("/", O_PATH));
    groups.erase(descriptor.get());
    groups[leader < 0 ? descriptor.get() : leader].push_back({attributes, place});
    return descriptor;
  }
  void enable(const Fd& /*leader*/) override {}
  bool read(const Fd& leader, std::span<Reading> members) override {
    for (size_t index = 0; index < members.size(); ++index) members[index] = reading(groups.at(leader.get()).at(index));
    return true;
  }

  std::vector<std::vector<uint64_t>> configs() const {
    std::vector<std::vector<uint64_t>> all;
    for (const auto& [leader, members] : groups) {
      all.emplace_back();
      for (const Opened& member : members) all.back().push_back(member.attributes.config);
    }
    return all;
  }

  std::map<int, std::vector<Opened>> groups;
  std::function<int(const Opened&, size_t)> refusal = [](const Opened&, size_t) { return 0; };
  std::function<Reading(const Opened&)> reading = [](const Opened&) { return Reading{100, 10, 10}; };
};

class Counting : public testing::Test {
 protected:
  Counting() {
    std::string folder = testing::TempDir() + "counting-XXXXXX";
    root = mkdtemp(folder.data());
    write("sys/devices/system/cpu/online", "0-3");
    write("proc/sys/kernel/perf_event_paranoid", "2");
  }
  ~Counting() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  }
  void add_pmu(const std::string& name, int type, std::map<std::string, std::string> more = {}) const {
    more.insert(
        {{"type", std::to_string(type)}, {"format/event", "config:0-7,32-35"}, {"format/umask", "config:8-15"}});
    for (const auto& [file, text] : more)
      write(std::filesystem::path("sys/bus/event_source/devices") / name / file, text);
  }
  SystemFiles files() const { return {root / "sys", root / "proc"}; }

  Meter& open(const char* cpu, const char* events, const std::vector<std::string>& metrics = {},
              const Target& target = Target::command(7)) {
    meter.reset();
    kernel.groups.clear();
    catalog.emplace(CatalogSources{files(), CpuId::parse(cpu)});
    Literals literals(*catalog);
    std::vector<Problem> problems;
    return meter.emplace(*events == '\0' ? std::vector<Company>() : catalog->get_list(events),
                         Metrics(*catalog, literals).select(metrics, problems), target, *catalog, kernel);
  }

  static constexpr const char* kZen3 = "AuthenticAMD-25-1-1";
  static constexpr const char* kZen5 = "AuthenticAMD-26-2-1";
  static constexpr const char* kUnknown = "GenuineIntel-6-FE-0";
  using Configs = std::vector<std::vector<uint64_t>>;

  std::filesystem::path root;
  FakeKernel kernel;
  std::optional<Catalog> catalog;
  std::optional<Meter> meter;
};

TEST_F(Counting, TheWatchdogTakesOneCounterAndZensFlopEventTwo) {
  add_pmu("cpu", 4);
  open(kZen5, "{r1,r2,r4,r5,r6,r7}");
  EXPECT_EQ(kernel.configs(), (Configs{{1, 2, 4, 5, 6, 7}}));
  open(kZen5, "{r1,r2,r4,r5,r0f03,r100000003}");
  EXPECT_EQ(kernel.configs(), (Configs{{1, 2, 4, 5, 0xf03}, {0x100000003}}));
  write("proc/sys/kernel/nmi_watchdog", "1");
  open(kZen5, "{r1,r2,r4,r5,r6,r7}");
  EXPECT_EQ(kernel.configs(), (Configs{{1, 2, 4, 5, 6}, {7}}));
}

TEST_F(Counting, MetricsShareTheirEventsAndOneGroupIfTheyFit) {
  add_pmu("cpu", 4);
  const Sample sample = open(kZen5, "", {"topdown"}).next_interval();
  ASSERT_EQ(kernel.groups.size(), 1);
  EXPECT_EQ(kernel.configs().front().size(), 6);
  EXPECT_EQ(sample.counts.size(), 6);
}

TEST_F(Counting, IntelsSharesAreLedBySlots) {
  add_pmu("cpu", 4, {{"events/slots", "event=0,umask=4"}});
  open("GenuineIntel-6-8F-8", "topdown-fe-bound,r00c0,topdown-retiring");
  EXPECT_EQ(kernel.configs(), (Configs{{0x400, 0x8200, 0x8000}, {0xc0}}));
}

TEST_F(Counting, UncoreEventsAreOpenedOnTheirMaskAndSummedOverInstances) {
  add_pmu("amd_umc_0", 20, {{"cpumask", "0"}});
  add_pmu("amd_umc_1", 21, {{"cpumask", "2"}});
  kernel.reading = [](const auto& opened) {
    return Reading{opened.attributes.type * 100 + static_cast<unsigned>(opened.place.cpu), 5, 5};
  };
  const Figure figure = open(kZen5, "umc_cas_cmd.all").next_interval().counts.at(0);
  EXPECT_EQ(figure.value, 2000 + 2102);
  EXPECT_NE(figure.note.find("whole machine"), std::string::npos);
  for (const auto& [leader, members] : kernel.groups) EXPECT_EQ(members.front().place.pid, -1);
}

TEST_F(Counting, Zen3sEightChannelsMakeTwoGroups) {
  add_pmu("amd_df", 20, {{"cpumask", "0"}});
  open(kZen3, "", {"dram_bytes_per_s"});
  EXPECT_EQ(kernel.configs(),
            (Configs{{0x3807, 0x3847, 0x3887, 0x38c7}, {0x100003807, 0x100003847, 0x100003887, 0x1000038c7}}));
}

TEST_F(Counting, HalfTheTimeIsScaledAndNeverIsNull) {
  add_pmu("cpu", 4);
  kernel.reading = [](const auto& opened) {
    return opened.attributes.config == 0xc0 ? Reading{700, 1000, 500} : Reading{0, 1000, 0};
  };
  const Sample sample = open(kZen5, "ex_ret_instr,ls_not_halted_cyc", {"ipc"}).next_interval();
  EXPECT_EQ(sample.counts.at(0).value, 1400);
  EXPECT_EQ(sample.counts.at(0).running_share, 0.5);
  EXPECT_TRUE(sample.counts.at(0).is_scaled);
  EXPECT_EQ(sample.counts.at(1).value, std::nullopt);
  EXPECT_EQ(sample.counts.at(1).running_share, 0);
  EXPECT_EQ(sample.metrics.at(0).obstacle.value().kind, Kind::kNeverRan);
}

TEST_F(Counting, EachIntervalIsScaledByItsOwnShare) {
  add_pmu("cpu", 4);
  Meter& counted = open(kZen5, "ex_ret_instr");
  const auto gain_at = [&](Reading totals) {
    kernel.reading = [totals](const auto&) { return totals; };
    return counted.next_interval().counts.at(0).value;
  };
  EXPECT_EQ(gain_at({10, 100, 100}), 10);
  EXPECT_EQ(gain_at({110, 200, 110}), 1000);
  EXPECT_EQ(gain_at({110, 200, 110}), 0);  // Asleep.
  EXPECT_EQ(counted.total().counts.at(0).value, 1010);
  EXPECT_EQ(gain_at({110, 400, 110}), std::nullopt);
  EXPECT_EQ(counted.total().counts.at(0).value, 2020);
}

TEST_F(Counting, BothPmusOfAnUnknownHybridCountAndATasksTimeIsNotDoubled) {
  add_pmu("cpu_core", 4, {{"cpus", "0"}});
  add_pmu("cpu_atom", 9, {{"cpus", "1-3"}});
  // A quarter of the task's time on the big core.
  kernel.reading = [](const auto& opened) {
    return opened.attributes.config >> 32 == 4 ? Reading{500, 100, 25} : Reading{30, 100, 75};
  };
  Sample sample = open(kUnknown, "instructions,cpu_core/instructions/").next_interval();
  EXPECT_EQ(sample.counts.at(0).value, 530);
  EXPECT_EQ(sample.counts.at(0).running_share, 1);
  EXPECT_EQ(sample.counts.at(1).value, 500);

  kernel.reading = [](const auto& opened) {
    return Reading{opened.attributes.config >> 32 == 4 ? 500U : 30U, 100, 100};
  };
  sample = open(kUnknown, "instructions", {}, Target::on_cpus({}, files())).next_interval();
  EXPECT_EQ(sample.counts.at(0).value, 500 + 3 * 30);
}

TEST_F(Counting, AGroupThatTheKernelFindsTooLargeIsSplit) {
  add_pmu("cpu", 4);
  kernel.refusal = [](const auto&, size_t members) { return members >= 2 ? EINVAL : 0; };
  for (const Figure& figure : open(kZen5, "{r1,r2,r4,r5}").next_interval().counts) EXPECT_EQ(figure.value, 100);
}

TEST_F(Counting, FourRefusalsAreToldApartAndTheRestIsCounted) {
  add_pmu("cpu", 4);
  kernel.refusal = [](const auto& opened, size_t) {
    return opened.attributes.type == 4 ? static_cast<int>(opened.attributes.config) : 0;
  };
  static_assert(ENOENT == 2 && EACCES == 0xd && EMFILE == 0x18);
  const Sample sample = open(kZen5, "{r2,rd,r18,r0},l3_lookup_state.l3_miss,task-clock").next_interval();
  EXPECT_EQ(sample.counts.at(0).obstacle.value().kind, Kind::kUnsupported);
  EXPECT_EQ(sample.counts.at(1).obstacle.value().kind, Kind::kForbidden);
  EXPECT_EQ(sample.counts.at(2).obstacle.value().kind, Kind::kTooFewDescriptors);
  EXPECT_EQ(sample.counts.at(3).value, 100);
  EXPECT_EQ(sample.counts.at(4).obstacle.value().kind, Kind::kNoPmu);
  EXPECT_NE(sample.counts.at(4).obstacle.value().remedy.find("amd_uncore"), std::string::npos);
  EXPECT_EQ(sample.counts.at(5).value, 100);
}

TEST_F(Counting, ManyCpusUnderALowLimitStateWhatIsNeeded) {
  add_pmu("cpu", 4);
  write("sys/devices/system/cpu/online", "0-255");
  int left = 600;
  kernel.refusal = [&](const auto&, size_t) { return --left < 0 ? EMFILE : 0; };
  const Sample sample = open(kZen5, "r1,r2,r4,r5,r6", {}, Target::on_cpus({}, files())).next_interval();
  EXPECT_EQ(sample.counts.at(1).value, 256 * 100);
  EXPECT_EQ(sample.counts.at(2).value, std::nullopt);
  EXPECT_NE(sample.counts.at(2).obstacle.value().cause.find("1280"), std::string::npos);
}

}  // namespace
}  // namespace rackgauge::cpu
