// The small languages: MetricExpr, bit fields, event lists and CPU ids.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "cpu/cpu_id.h"
#include "cpu/events/syntax.h"
#include "cpu/metrics/expression.h"

namespace rackgauge::cpu {
namespace {

double value_of(const std::string& text) {
  std::vector<double> values;
  for (const Node& node : parse_expression(text)) {
    std::array<double, 3> operands{};
    for (size_t index = 0; index < node.operand_count(); ++index) operands[index] = values.at(node.operands[index]);
    values.push_back(node.apply(operands));
  }
  return values.back();
}

TEST(Expression, FollowsPerfsPrecedenceAndFunctions) {
  const std::vector<std::pair<std::string, double>> cases = {{"1 + 2 * 3", 7},
                                                             {"10 - 4 - 3", 3},
                                                             {"24 / 4 / 2", 3},
                                                             {"-2 * -3", 6},
                                                             {"7.9 % 4.9", 3},
                                                             {"1 + 1 > 1", 1},
                                                             {"3 > 2 > 1", 0},
                                                             {"2 & 1", 1},
                                                             {"2 ^ 1", 0},
                                                             {"1 | 1 ^ 1", 1},
                                                             {"1 ^ 1 & 0", 1},
                                                             {"0 & 0 < 1", 0},
                                                             {"1 + 1 if 0 else 2 if 0 | 0 else 3", 3},
                                                             {"2 * (4 if 1 else 5)", 8},
                                                             {"min(1, 2) + max(1, 2)", 3},
                                                             {"d_ratio(1, 0)", 0},
                                                             {"d_ratio(1, 4)", 0.25},
                                                             {"1e3 + 5e-1 + .25", 1000.75}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(value_of(text), expected) << text;
  for (const char* text : {"1 / 0", "NaN", "5 % 0", "max(0, 0 / 0)"}) EXPECT_TRUE(std::isnan(value_of(text))) << text;
}

TEST(Expression, ReadsNamesWithEscapesAndTerms) {
  EXPECT_EQ(parse_expression(R"(topdown\-fe\-bound)").back().name, "topdown-fe-bound");
  EXPECT_EQ(parse_expression(R"(cpu@ev.x\,cmask\=0x8@k)").back().name, "cpu/ev.x,cmask=0x8/k");
  EXPECT_EQ(parse_expression("strcmp_cpuid_str(0x410fd490)").back().name, "0x410fd490");
  EXPECT_EQ(parse_expression("#SMT_on").back().name, "#smt_on");
  EXPECT_EQ(parse_expression("a-b").size(), 3);
  EXPECT_EQ(parse_expression("iffy if elsewhere else 4k").size(), 4);
}

TEST(Expression, RefusesWhatIsNotInTheLanguage) {
  for (const char* text : {"", "1 +", "(1", "1 2", "a <= b", "a == b", "!a", "1 if 2", "min(1)", "1e999", "a $ b"}) {
    EXPECT_THROW(parse_expression(text), Error) << text;
  }
}

TEST(Expression, LimitsDepthButNotLength) {
  EXPECT_EQ(value_of(std::string(kMaxNesting, '(').append("1").append(kMaxNesting, ')')), 1);
  EXPECT_THROW(parse_expression(std::string(100'000, '(')), Error);
  EXPECT_THROW(parse_expression(std::string(100'000, '-').append("1")), Error);
  std::string sum = "0";
  for (int term = 0; term < 100'000; ++term) sum += "+1";
  EXPECT_EQ(value_of(sum), 100'000);
}

TEST(Expression, AnyTextIsParsedOrRefused) {
  constexpr std::array kPieces = {"1", ".",  "e", "a",    "(",      ")",   ",",         "-", "/",
                                  "@", "\\", "#", " if ", " else ", "min", "has_event", " "};
  std::mt19937 random(1);
  int parsed = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text;
    for (auto length = random() % 8; length-- > 0;) text += kPieces[random() % kPieces.size()];
    try {
      value_of(text);
      ++parsed;
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find("column"), std::string::npos) << text;
    }
  }
  EXPECT_GT(parsed, 100);
}

TEST(BitField, FillsSplitRangesFromTheLowBitsUp) {
  Config config{};
  const BitField event("config:0-7,32-37");
  event.put(0x2df, config);
  BitField("config:8-15,24-27").put(0xffe, config);
  BitField("config1:0-63").put(UINT64_MAX, config);
  EXPECT_EQ(config, (Config{0x20f00fedf, UINT64_MAX, 0}));
  EXPECT_EQ(event.get(config), 0x2df);
  EXPECT_EQ(event.largest(), 0x3fff);
  event.put(0x100, config);
  EXPECT_EQ(config[0], 0x10f00fe00);
  for (const char* format : {"config:64", "config:7-0", "config9:0", "config:", "config:1-2-3"})
    EXPECT_THROW(BitField{format}, Error) << format;
}

TEST(EventList, SplitsOutsideSlashesAndHandsOutAGroupsModifiers) {
  const std::vector<std::vector<std::string>> expected = {
      {"a"}, {"b:u", "c:ku", "cpu/event=1,umask=2/u", "sched:x:u"}, {"p/x,y/"}};
  EXPECT_EQ(split_event_list("a, {b,c:k,cpu/event=1,umask=2/,sched:x}:u,p/x,y/"), expected);
  for (const char* list : {"", "{a", "a}", "{a,{b}}", "{}", "cpu/event=1", "{a}:z"})
    EXPECT_THROW(split_event_list(list), Error) << list;
}

TEST(CpuId, AddsTheExtendedFieldsOnlyWhereTheyApply) {
  EXPECT_EQ(CpuId::from_signature("AuthenticAMD", 0x00b00f21).to_string(), "AuthenticAMD-26-2-1");
  EXPECT_EQ(CpuId::from_signature("AuthenticAMD", 0x00aa0f02).to_string(), "AuthenticAMD-25-A0-2");
  EXPECT_EQ(CpuId::from_signature("GenuineIntel", 0x0005065b).to_string(), "GenuineIntel-6-55-B");
  EXPECT_EQ(CpuId::from_signature("GenuineIntel", 0x00110543).to_string(), "GenuineIntel-5-4-3");
}

TEST(CpuId, MatchesAsPerfsMapfileMeansIt) {
  const CpuId skylake = CpuId::parse("genuineintel-6-55-4");
  EXPECT_TRUE(skylake.matches("GenuineIntel-6-55-[01234]"));
  EXPECT_TRUE(skylake.matches("GenuineIntel-6-(4F|55)"));
  EXPECT_FALSE(skylake.matches("GenuineIntel-6-55-[56789ABCDEF]"));
  EXPECT_FALSE(skylake.matches("GenuineIntel-6-5"));
  EXPECT_TRUE(CpuId::parse("0x411fd490").matches("0x00000000410fd493"));
  EXPECT_FALSE(CpuId::parse("0x410fd492").matches("0x00000000410fd493"));
  EXPECT_FALSE(CpuId::parse("0x410fd4f3").matches("0x00000000410fd490"));
}

}  // namespace
}  // namespace rackgauge::cpu
