// Grouping, opening and scaling, on a made-up sysfs and a kernel that the test plays.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <fstream>
#include <functional>
#include <utility>

#include "cpu/count/meter.h"

namespace rackgauge::cpu {
namespace {

using Code = Obstacle::Code;

class FakeKernel final : public Kernel {
 public:
  struct Opened {
    perf_event_attr attributes;
    AttachPoint place;
    unsigned number = 0;  // How many were opened before it.
  };

  Fd open(const perf_event_attr& attributes, AttachPoint place, int leader) override {
    errno = refusal({attributes, place}, leader < 0 ? 0 : groups[leader].size());
    if (errno != 0) return {};
    Fd descriptor(::open("/", O_PATH));
    groups.erase(descriptor.get());
    groups[leader < 0 ? descriptor.get() : leader].push_back({attributes, place, opened++});
    return descriptor;
  }
  void enable(const Fd& /*leader*/) override {}
  bool read(const Fd& leader, std::span<CounterValues> members) override {
    for (size_t index = 0; index < members.size(); ++index) members[index] = reading(groups.at(leader.get()).at(index));
    // Linux places CPU-wide groups first, and never gives a task's group that does not fit beside them a turn.
    if (groups.at(leader.get()).front().place.pid >= 0 && members.size() > free_counters)
      std::ranges::fill(members, CounterValues{0, members.front().enabled_ns, 0});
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

  unsigned opened = 0;
  size_t free_counters = SIZE_MAX;
  std::map<int, std::vector<Opened>> groups;
  std::function<int(const Opened&, size_t)> refusal = [](const Opened&, size_t) { return 0; };
  std::function<CounterValues(const Opened&)> reading = [](const Opened&) { return CounterValues{100, 10, 10}; };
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
    return meter.emplace(*events == '\0' ? std::vector<EventGroup>() : catalog->get_list(events),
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
  const Interval sample = open(kZen5, "", {"topdown"}).next_interval();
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
    return CounterValues{opened.attributes.type * 100 + static_cast<unsigned>(opened.place.cpu), 5, 5};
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
    return opened.attributes.config == 0xc0 ? CounterValues{700, 1000, 500} : CounterValues{0, 1000, 0};
  };
  const Interval sample = open(kZen5, "ex_ret_instr,ls_not_halted_cyc", {"ipc"}).next_interval();
  EXPECT_EQ(sample.counts.at(0).value, 1400);
  EXPECT_EQ(sample.counts.at(0).running_share, 0.5);
  EXPECT_TRUE(sample.counts.at(0).is_scaled);
  EXPECT_EQ(sample.counts.at(1).value, std::nullopt);
  EXPECT_EQ(sample.counts.at(1).running_share, 0);
  EXPECT_EQ(sample.metrics.at(0).obstacle.value().code, Code::kNeverRan);
}

TEST_F(Counting, EachIntervalIsScaledByItsOwnShare) {
  add_pmu("cpu", 4);
  Meter& counted = open(kZen5, "ex_ret_instr");
  const auto gain_at = [&](CounterValues totals) {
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
    return opened.attributes.config >> 32 == 4 ? CounterValues{500, 100, 25} : CounterValues{30, 100, 75};
  };
  Interval sample = open(kUnknown, "instructions,cpu_core/instructions/").next_interval();
  EXPECT_EQ(sample.counts.at(0).value, 530);
  EXPECT_EQ(sample.counts.at(0).running_share, 1);
  EXPECT_EQ(sample.counts.at(1).value, 500);

  kernel.reading = [](const auto& opened) {
    return CounterValues{opened.attributes.config >> 32 == 4 ? 500U : 30U, 100, 100};
  };
  sample = open(kUnknown, "instructions", {}, Target::on_cpus({}, files())).next_interval();
  EXPECT_EQ(sample.counts.at(0).value, 500 + 3 * 30);
}

TEST_F(Counting, AGroupThatTheKernelFindsTooLargeIsSplit) {
  add_pmu("cpu", 4);
  kernel.refusal = [](const auto&, size_t members) { return members >= 2 ? EINVAL : 0; };
  for (const Figure& figure : open(kZen5, "{r1,r2,r4,r5}").next_interval().counts) EXPECT_EQ(figure.value, 100);
}

TEST_F(Counting, ATasksGroupIsSplitToFitBesideOthersCounters) {
  add_pmu("cpu", 4);
  kernel.free_counters = 2;
  const Interval sample = open(kZen5, "{r1,r2,r4,r5,r6}").next_interval();
  EXPECT_EQ(kernel.configs(), (Configs{{1, 2}, {4, 5}, {6}}));
  for (const Figure& figure : sample.counts) EXPECT_EQ(figure.value, 100);

  // As on Zen, beside the watchdog and an agent with four events.
  kernel.free_counters = 1;
  for (const Figure& figure : open(kZen5, "", {"ipc", "topdown"}).next_interval().metrics)
    EXPECT_TRUE(figure.value && !figure.note.empty()) << figure.name;
}

TEST_F(Counting, EachCpuHasItsOwnScaleAndOnlyItsOwnEvents) {
  add_pmu("cpu", 4);
  add_pmu("amd_l3", 9, {{"cpumask", "2"}});
  kernel.reading = [](const auto& event) { return CounterValues{100, 10, event.place.cpu == 1 ? 5U : 10U}; };
  Target target = Target::on_cpus({0, 1}, files());
  target.by_cpu = true;
  const Interval sample = open(kZen5, "r1,amd_l3/event=1/", {}, target).next_interval();
  std::vector<std::tuple<unsigned, std::string, std::optional<double>>> found;
  for (const CpuFigures& cpu : sample.cpus) {
    for (const Figure& count : cpu.counts) found.emplace_back(cpu.cpu, count.name, count.value);
  }
  EXPECT_EQ(found, (decltype(found){{0, "r1", 100}, {1, "r1", 200}, {2, "amd_l3/event=1/", 100}}));
  EXPECT_EQ(sample.counts.front().value, 300);
}

TEST_F(Counting, FlopsSayWhatTheyLeaveOut) {
  add_pmu("cpu", 4);
  const auto note = [&](const char* id) { return open(id, "", {"fp_ops_all"}).next_interval().metrics.at(0).note; };
  EXPECT_NE(note("GenuineIntel-6-8F-8").find("AMX"), std::string::npos);
  EXPECT_EQ(note("GenuineIntel-6-6A-6"), "");
}

TEST_F(Counting, CpuWideGroupsTakeTurnsAndSoStayWhole) {
  add_pmu("cpu", 4);
  kernel.free_counters = 1;
  open(kZen5, "{r1,r2,r4}", {}, Target::on_cpus({0}, files()));
  EXPECT_EQ(kernel.configs(), (Configs{{1, 2, 4}}));
}

TEST_F(Counting, IntelsSharesStayWithSlotsWhenTheirGroupIsSplit) {
  add_pmu("cpu", 4, {{"events/slots", "event=0,umask=4"}});
  kernel.free_counters = 2;
  open("GenuineIntel-6-8F-8", "{topdown-fe-bound,r00c0},topdown-retiring");
  EXPECT_EQ(kernel.configs(), (Configs{{0x400, 0x8200, 0x8000}, {0xc0}}));
}

TEST_F(Counting, WithNoCounterLeftTheRemedyNamesWhatHoldsThem) {
  add_pmu("cpu", 4);
  const auto add_process = [&](const std::string& pid, const std::string& line, const char* descriptor) {
    write("proc/" + pid + "/comm", line.substr(0, line.find('\0')));
    write("proc/" + pid + "/cmdline", line);
    if (descriptor == nullptr) return;
    std::filesystem::create_directory(root / "proc" / pid / "fd");
    std::filesystem::create_symlink(descriptor, root / "proc" / pid / "fd/3");
  };
  const std::string agent = std::string("/usr/bin/rackgauge") + '\0' + "agent" + '\0';
  add_process("5000001", "perf", "anon_inode:[perf_event]");
  add_process("5000002", "bash", "/dev/null");
  add_process("5000003", agent, nullptr);
  add_process("5000004", agent, "/dev/null");
  add_process("5000005", "sshd", nullptr);
  kernel.free_counters = 0;
  Meter& counted = open(kZen5, "{r1,r2}");
  counted.next_interval();
  counted.look_for_holders(files());
  const Obstacle obstacle = counted.total().counts.at(0).obstacle.value();
  EXPECT_EQ(obstacle.code, Code::kNeverRan);
  for (const char* holder : {"perf (pid 5000001)", "rackgauge agent (pid 5000003"})
    EXPECT_NE(obstacle.remedy.find(holder), std::string::npos) << obstacle.remedy;
  for (const char* other : {"5000002", "5000004", "5000005", "watchdog"})
    EXPECT_EQ(obstacle.remedy.find(other), std::string::npos) << obstacle.remedy;
}

// Zen's memory-controller counter under Linux 6.7: it starts at 0 when its event is opened and sticks at 48 bits, and
// the kernel adds up the signed 48-bit difference between its reads.
class StickingCounter : public Counting {
 protected:
  static constexpr uint64_t kPerSecond = 2'400'000'000;

  StickingCounter() {
    add_pmu("amd_umc_0", 20, {{"cpumask", "0"}});
    kernel.reading = [this](const FakeKernel::Opened& opened) {
      if (std::exchange(number_, opened.number) != opened.number) {
        opened_at_s_ = last_read_s_;
        register_ = count_ = 0;
      }
      last_read_s_ = now_s;
      const uint64_t age_s = now_s - opened_at_s_;
      const uint64_t before = std::exchange(register_, std::min(age_s * kPerSecond, (uint64_t{1} << 48) - 1));
      count_ += static_cast<int64_t>((register_ - before) << 16) >> 16;
      return CounterValues{count_, age_s * kSecond, age_s * kSecond};
    };
    open(kZen5, "umc_mem_clk", {}, Target::on_cpus({}, files()));
  }

  Figure after_hours(uint64_t hours) {
    now_s += hours * 3600;
    return meter->next_interval().counts.at(0);
  }

  uint64_t now_s = 0;

 private:
  unsigned number_ = 0;
  uint64_t opened_at_s_ = 0;
  uint64_t last_read_s_ = 0;
  uint64_t register_ = 0;
  uint64_t count_ = 0;
};

TEST_F(StickingCounter, CountsForAWeek) {
  for (int hour = 0; hour < 7 * 24; ++hour) ASSERT_EQ(after_hours(1).value, kPerSecond * 3600) << hour;
  EXPECT_EQ(meter->total().counts.at(0).value, kPerSecond * 3600 * 7 * 24);
}

TEST_F(StickingCounter, CountsOneIntervalOfDaysIfItIsRefreshed) {
  for (; now_s < 72 * uint64_t{3600}; now_s += 600) meter->refresh();
  EXPECT_EQ(after_hours(0).value, kPerSecond * 3600 * 72);
}

TEST_F(StickingCounter, AnOverflowIsNullAndTheNextIntervalCounts) {
  for (const uint64_t hours : {24, 40}) {
    EXPECT_EQ(after_hours(hours).value, std::nullopt);
    EXPECT_EQ(after_hours(2).value, kPerSecond * 7200);
  }
}

TEST_F(Counting, AmpereOnesSharesUseNoEventWithAnErratum) {
  constexpr uint64_t kCycles = 0x11;
  constexpr uint64_t kRetired = 0x3a;
  constexpr uint64_t kSpeculated = 0x3b;
  constexpr uint64_t kBackendSlots = 0x3d;
  add_pmu("armv8_pmuv3_0", 8,
          {{"cpus", "0-3"},
           {"caps/slots", "0x4"},
           {"events/cpu_cycles", "event=0x11"},
           {"events/op_retired", "event=0x3a"},
           {"events/op_spec", "event=0x3b"},
           {"events/stall_slot_backend", "event=0x3d"},
           {"events/stall_frontend", "event=0x23"}});
  const std::map<uint64_t, uint64_t> counts = {
      {kCycles, 1000}, {kRetired, 1000}, {kSpeculated, 1500}, {kBackendSlots, 2000}, {0x23, 7}};
  kernel.reading = [&](const auto& opened) { return CounterValues{counts.at(opened.attributes.config), 10, 10}; };
  for (const char* midr : {"0xc00fac30", "0xc00fac40"}) {
    const Interval sample =
        open(midr, "", {"retiring", "bad_speculation", "backend_bound", "frontend_bound", "frontend_stall_ratio"})
            .next_interval();
    std::vector<std::optional<double>> values;
    values.reserve(sample.metrics.size());
    for (const Figure& figure : sample.metrics) values.push_back(figure.value);
    EXPECT_EQ(values, (std::vector<std::optional<double>>{0.25, 0.125, 0.5, 0.125, std::nullopt}));
    EXPECT_EQ(sample.counts.size(), 4);
    EXPECT_NE(sample.metrics.back().obstacle.value().cause.find("AC03_CPU_29"), std::string::npos);
    EXPECT_NE(open(midr, "stall_frontend:u").next_interval().counts.at(0).note.find("AC03_CPU_29"), std::string::npos);
  }
}

TEST_F(Counting, FourRefusalsAreToldApartAndTheRestIsCounted) {
  add_pmu("cpu", 4);
  kernel.refusal = [](const auto& opened, size_t) {
    return opened.attributes.type == 4 ? static_cast<int>(opened.attributes.config) : 0;
  };
  static_assert(ENOENT == 2 && EACCES == 0xd && EMFILE == 0x18);
  const Interval sample = open(kZen5, "{r2,rd,r18,r0},l3_lookup_state.l3_miss,task-clock").next_interval();
  EXPECT_EQ(sample.counts.at(0).obstacle.value().code, Code::kUnsupported);
  EXPECT_EQ(sample.counts.at(1).obstacle.value().code, Code::kForbidden);
  EXPECT_EQ(sample.counts.at(2).obstacle.value().code, Code::kTooFewDescriptors);
  EXPECT_EQ(sample.counts.at(3).value, 100);
  EXPECT_EQ(sample.counts.at(4).obstacle.value().code, Code::kNoPmu);
  EXPECT_NE(sample.counts.at(4).obstacle.value().remedy.find("amd_uncore"), std::string::npos);
  EXPECT_EQ(sample.counts.at(5).value, 100);
}

TEST_F(Counting, ManyCpusUnderALowLimitStateWhatIsNeeded) {
  add_pmu("cpu", 4);
  write("sys/devices/system/cpu/online", "0-255");
  int left = 600;
  kernel.refusal = [&](const auto&, size_t) { return --left < 0 ? EMFILE : 0; };
  const Interval sample = open(kZen5, "r1,r2,r4,r5,r6", {}, Target::on_cpus({}, files())).next_interval();
  EXPECT_EQ(sample.counts.at(1).value, 256 * 100);
  EXPECT_EQ(sample.counts.at(2).value, std::nullopt);
  EXPECT_NE(sample.counts.at(2).obstacle.value().cause.find("1280"), std::string::npos);
}

}  // namespace
}  // namespace rackgauge::cpu
