#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "profile/proc_files.h"
#include "profile/symbols/perf_map.h"
#include "profile/symbols/symbol_table.h"

namespace rackgauge::profile {
namespace {

RC_GTEST_PROP(RangeMap, AgreesWithAnArray, (const std::vector<std::pair<uint8_t, uint8_t>>& ranges)) {
  RangeMap<int> map;
  std::array<int, 512> owners{};
  int number = 0;
  for (const auto& [start, length] : ranges) {
    map.insert(start, length, ++number);
    std::fill_n(&owners[start], length, number);
  }
  for (uint64_t address = 0; address < owners.size(); ++address) {
    const int* found = map.find(address);
    RC_ASSERT((found != nullptr ? *found : 0) == owners[address]);
  }
}

TEST(SymbolTable, AnAddressPastASymbolsEndHasNoName) {
  SymbolTable table;
  table.add(0x200, 0x10, "__libc_read", true);
  table.add(0x200, 0x10, "read", true);
  table.add(0x100, 0x10, "open", false);
  table.sort();
  EXPECT_EQ(table.find(0xff), "");
  EXPECT_EQ(table.find(0x10f), "open");
  EXPECT_EQ(table.find(0x110), "");
  EXPECT_EQ(table.find(0x200), "read");
}

TEST(SymbolTable, KallsymsGivesFunctionsUnlessItsAddressesAreHidden) {
  const SymbolTable table = SymbolTable::from_kallsyms("ff00 T schedule\nff80 d data\nffc0 t poll_cq\t[mlx5_ib]\n");
  EXPECT_EQ(table.find(0xff90), "schedule");
  EXPECT_EQ(table.find(0xffc1), "poll_cq");
  EXPECT_TRUE(SymbolTable::from_kallsyms("0000000000000000 T schedule\n").empty());
}

TEST(PerfMap, LaterLinesWinAndAHalfWrittenOneWaits) {
  const std::string whole_lines = "1000 100 old\r\n\n0x1080 0x10 LazyCompile:*f a.js:1\nno line\n";
  RangeMap<std::string> names;
  EXPECT_EQ(parse_perf_map(whole_lines + "2000 10 hal", names), whole_lines.size());
  EXPECT_EQ(*names.find(0x1085), "LazyCompile:*f a.js:1");
  EXPECT_EQ(*names.find(0x1090), "old");
  EXPECT_EQ(names.find(0x2000), nullptr);
}

TEST(ProcFiles, OnlyExecutableMapsCountAndAPathMayHaveSpaces) {
  const std::vector<cpu::MapRecord> maps = parse_executable_maps(
      "1000-2000 r--p 00000000 fe:00 12     /opt/my app/x\n"
      "2000-5000 r-xp 00001000 fe:00 12     /opt/my app/x\n"
      "7000-8000 rwxp 00000000 00:00 0 \n");
  ASSERT_EQ(maps.size(), 2U);
  EXPECT_EQ(std::tuple(maps[0].start, maps[0].length, maps[0].file_offset, maps[0].inode, maps[0].path),
            std::tuple(0x2000U, 0x3000U, 0x1000U, 12U, "/opt/my app/x"));
  EXPECT_EQ(maps[1].path, "");
}

TEST(ProcFiles, AContainersProcessHasItsOwnNumber) {
  const TaskStatus status =
      parse_task_status("State:\tS (sleeping)\nTgid:\t4121\nUid:\t1\t2\t3\t4\nNStgid:\t4121\t7").value();
  EXPECT_EQ(std::tuple(status.pid, status.innermost_pid, status.user, status.state), std::tuple(4121, 7, 4U, 'S'));
}

TEST(ProcFiles, OnlyABlockedThreadShowsItsRegisters) {
  EXPECT_EQ(parse_blocked_registers("230 0x0 0x0 0x1 0x2 0x3 0x4 0x7ff0 0x4010").value().get(kProgramCounter), 0x4010U);
  EXPECT_EQ(parse_blocked_registers("-1 0x7ff0 0x4010").value().get(kStackPointer), 0x7ff0U);
  EXPECT_FALSE(parse_blocked_registers("running"));
  EXPECT_FALSE(parse_blocked_registers("-1 0x0 0x0"));
}

TEST(StackTable, StacksJoinOnceTheirPlaceholdersHaveOneName) {
  StackTable table;
  const uint32_t nameless = table.function(table.object({.path = "/lib/libfoo.so"}), "", FrameKind::kUser);
  const uint32_t named = table.function(std::nullopt, "_ZN2ns3hotEi", FrameKind::kUser);
  for (const bool is_resolved : {true, false, true}) {
    const uint32_t placeholder = table.placeholder(nameless);
    table[table.stack(table.trace({placeholder}), "app", ThreadState::kRunning)].samples = 5;
    if (is_resolved) table.resolve(placeholder, named);
  }
  ProfileResult result;
  std::move(table).store(result);
  std::vector<std::pair<std::string, uint64_t>> stacks;
  stacks.reserve(result.stacks.size());
  for (const ProfileResult::Stack& stack : result.stacks)
    stacks.emplace_back(result.functions[stack.frames.front()].name, stack.samples);
  EXPECT_THAT(stacks, testing::ElementsAre(std::pair("ns::hot(int)", 10), std::pair("[libfoo.so]", 5)));
}

}  // namespace
}  // namespace rackgauge::profile
