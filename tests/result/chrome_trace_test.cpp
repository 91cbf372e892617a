#include "result/chrome_trace.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

namespace rackgauge {
namespace {

constexpr Nanos kChromeBase = 1'700'000'000'000'000'001;

struct ChromeReading : ChromeTrace {
  std::vector<std::string> events;  // Each as "name start length".
};

ChromeReading read_events_of(std::string_view text) {
  std::vector<std::string> events;
  const ChromeTrace trace = read_chrome_trace(text, [&](const ChromeEvent& event) {
    events.push_back(fmt::format("{} {} {}", event.name.text, event.start, event.length));
  });
  return {trace, events};
}

// As Kineto, Python's json module and a compact writer lay it out.
std::string sound_event(size_t index, size_t layout = 0) {
  constexpr std::array kLayouts = {
      "\n  {{\n    \"ph\": \"X\", \"cat\": \"op\", \"name\": \"e{0}\", \"pid\": 7, \"tid\": 7,\n"
      "    \"ts\": {0}.001, \"dur\": 2.5,\n    \"args\": {{\n      \"Dims\": [[4, 2], []], \"n\": 1\n    }}\n  }}",
      R"( {{"name": "e{0}", "ph": "X", "pid": "7", "ts": "{0}.001", "dur": 2.5, "args": {{"a": "}}, {{\"ph\": ["}}}})",
      R"({{"args":{{"in":{{"ph":"i","ts":1}}}},"dur":2.5,"name":"e{0}","ph":"X","ts":{0}.001,"stack":[1,2]}})"};
  return fmt::format(fmt::runtime(kLayouts.at(layout)), index);
}

std::string as_read(size_t index) { return fmt::format("e{} {} 2500", index, index * 1000 + 1); }

std::string with_header(std::string_view events) {
  return fmt::format(R"({{"host_name": "a", "traceEvents": [{}], "baseTimeNanoseconds": {}, "traceName": "t"}})",
                     events, kChromeBase);
}

TEST(ChromeTrace, ABareListNeedsNeitherItsEndNorExactCommas) {
  for (const char* form :
       {"[{},{}]", "[{},{}", "[{},{},", "[{},{},\r\n]\r\n", "[,{},,{}]", "[{}{}]", "[{}],[{}]", "[{},{},{{}}]"}) {
    const std::string text = fmt::format(fmt::runtime(form), sound_event(1), sound_event(2));
    const ChromeReading read = read_events_of(text);
    EXPECT_TRUE(is_chrome_trace(text)) << form;
    EXPECT_EQ(read.events, std::vector({as_read(1), as_read(2)})) << form;
    EXPECT_EQ(read.bad_events.count, 0U) << form;
    EXPECT_FALSE(read.is_cut_short) << form;
  }
}

TEST(ChromeTrace, OtherJsonIsNoTrace) {
  for (const char* text : {"", "[]", "[1]", R"([{"ph": 7.2}])", R"({"ph": "X"})", R"({"traceEvents": 1})",
                           R"({"schema": "rackgauge.bench/1", "traceEvents": []})"}) {
    EXPECT_FALSE(is_chrome_trace(text)) << text;
  }
}

TEST(ChromeTrace, ATimeInAStringKeepsItsNanoseconds) {
  EXPECT_EQ(read_events_of(R"([{"ph": "X", "name": "a", "ts": "3999999999999999.999\t", "dur": "1e-3"}])").events,
            std::vector<std::string>{"a 3999999999999999999 1"});
}

TEST(ChromeTrace, EachKindOfBadEventIsCountedAndPlaced) {
  using enum EventFault;
  const auto with = [](std::string_view key) { return fmt::format(R"({{"ph": "X", "ts": 1, "dur": 1, {}}})", key); };
  const std::vector<std::pair<std::string, EventFault>> cases = {
      {with("\"name\": \"load(\"a\")\n(1): <module>\""), kSyntax},
      {with(R"("name": "step {"lr": 1}, {"lr": 2}")"), kSyntax},
      {with(R"("name": "torch\cuda\")"), kSyntax},
      {with("\"name\": \"\xFF\xC0\""), kSyntax},
      {with("\"name\": \"\x01\""), kSyntax},
      {with(std::string(9, '\0')), kSyntax},
      {with(R"("args": {"bandwidth": inf, "blocks": -nan})"), kSyntax},
      {with(R"("args": {"description": , "size": 8})"), kSyntax},
      {with(R"("args": {, "a": 1 "b": 2,, "c": N/A})"), kSyntax},
      {R"({"ph" "X", "args": {"inner": {"ph": "i", "ts": 1}}})", kSyntax},
      {R"({"ph": "X", "ts": 1, "dur": 1, "stack": [1)", kUnfinished},
      {with("\"args\": " + std::string(64, '[') + std::string(64, ']')), kTooDeep},
      {with('"' + std::string(kLargestChromeEvent, 'a') + "\": 1"), kTooLarge},
      {"null", kWrongType},
      {R"({"name": "a"})", kWrongType},
      {with(R"("ph": 1)"), kWrongType},
      {with(R"("pid": [])"), kWrongType},
      {with(R"("args": "a")"), kWrongType},
      {R"({"ph": "X", "name": "a"}b", "ts": 1, "dur": 1})", kBadTime},
      {with(R"("ts": -1)"), kBadTime},
      {with(R"("ts": "inf")"), kBadTime},
      {with(R"("ts": "")"), kBadTime},
      {with(R"("ts": "0x10")"), kBadTime},
      {R"({"ph": "X", "ts": 1, "dur": null})", kBadTime},
      {with(R"("dur": -0.001)"), kBadTime},
      {with(R"("dur": 18446744073709551.615)"), kBadTime}};
  for (const auto& [bad, fault] : cases) {
    SCOPED_TRACE(bad.substr(0, 100));
    const std::string text = with_header(fmt::format("{},{},{}", sound_event(1), bad, sound_event(2)));
    const ChromeReading read = read_events_of(text);
    EXPECT_EQ(read.events, std::vector({as_read(1), as_read(2)}));
    EXPECT_EQ(read.bad_events.count, 1U);
    EXPECT_EQ(read.bad_events.first_offset, text.find(bad));
    EXPECT_EQ(read.bad_events.first_fault, fault);
    EXPECT_EQ(read.base_time, kChromeBase);
    EXPECT_FALSE(read.is_cut_short || read.bad_header);
  }
}

TEST(ChromeTrace, BadEventsInARowAreEachCounted) {
  for (const char* bad : {R"({"ph": "X", "name": "a"b"},)", R"({"ph": "X", "args": [1,)", R"({"ph": "X"},)"}) {
    std::string events;
    for (int index = 0; index < 300; ++index) events += bad;
    const ChromeReading read = read_events_of(with_header(events + sound_event(1)));
    EXPECT_EQ(read.bad_events.count, 300U) << bad;
    EXPECT_EQ(read.events, std::vector{as_read(1)}) << bad;
  }
}

TEST(ChromeTrace, DamageAroundTheListCostsNoEventAndNoOtherKey) {
  const std::string keys = fmt::format(R"("host_name": "a", "baseTimeNanoseconds": {})", kChromeBase);
  const std::string list = fmt::format(R"("traceEvents": [{}])", sound_event(1));
  for (const char* bad : {R"("note": "a "b" c")", R"("rank": )", R"("devices": [{"id": 0)", R"("path": "C:\x")"}) {
    for (const char* order : {"{{{0}, {1}, {2}}}", "{{{1}, {0}, {2}}}", "{{{2}, {0}, {1}}}", "{{{2}, {1}, {0}}}"}) {
      const std::string text = fmt::format(fmt::runtime(order), bad, keys, list);
      SCOPED_TRACE(text);
      const ChromeReading read = read_events_of(text);
      EXPECT_EQ(read.events, std::vector{as_read(1)});
      EXPECT_EQ(std::tuple(read.host_name, read.base_time, read.bad_events.count), std::tuple("a", kChromeBase, 0U));
      EXPECT_TRUE(read.bad_header);
    }
  }
}

TEST(ChromeTrace, OnlyTheOutermostListOfTheFirstTraceIsRead) {
  const std::string first = fmt::format(R"({{"a": {{"traceEvents": [{0}]}}, "traceEvents": [{1}], "b": [{0}]}})",
                                        sound_event(9), sound_event(1));
  const ChromeReading read = read_events_of(first + with_header(sound_event(2)));
  EXPECT_EQ(read.events, std::vector{as_read(1)});
  EXPECT_EQ(read.second_trace, first.size());
  EXPECT_FALSE(read.bad_header);
}

TEST(ChromeTrace, ACutAnywhereKeepsTheEventsBeforeIt) {
  const std::string text = with_header(sound_event(1) + ',' + sound_event(2));
  for (size_t size = text.find('[') + 1; size < text.size(); ++size) {
    const std::string cut = text.substr(0, size);
    SCOPED_TRACE(cut);
    std::vector<std::string> whole;
    for (const size_t index : {1, 2}) {
      if (cut.find(sound_event(index)) != std::string::npos) whole.push_back(as_read(index));
    }
    const ChromeReading read = read_events_of(cut);
    EXPECT_EQ(read.events, whole);
    EXPECT_TRUE(read.is_cut_short);
    EXPECT_TRUE(read.base_time == 0 || read.base_time == kChromeBase);
  }
}

// Replaces up to three stretches of `event`, each by nothing, by pieces of JSON or by any bytes.
std::string damaged_at_random(std::string event, std::mt19937& random) {
  constexpr std::array kPieces = {"\"", "\\", "{", "}", "[", "]", ",", ":", "\n", "]}", "}]", "[1", "{\"a\":", "nan"};
  for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
    std::string filling;
    for (size_t pieces = random() % 4; pieces > 0; --pieces)
      filling += random() % 4 == 0 ? std::string(1, static_cast<char>(random())) : kPieces[random() % kPieces.size()];
    const size_t at = random() % (event.size() + 1);
    event.replace(at, random() % 3 == 0 ? random() % 200 : random() % 3, filling);
  }
  return event;
}

TEST(ChromeTrace, WhateverIsDoneToOneEventAllOthersSurvive) {
  constexpr size_t kEvents = 4;
  for (unsigned seed = 0; seed < 20'000; ++seed) {
    std::mt19937 random(seed);
    const size_t layout = random() % 3;
    const size_t victim = random() % kEvents;
    const bool is_bare = random() % 2 == 0;
    const std::string damaged = damaged_at_random(sound_event(victim, layout), random);
    std::string events;
    std::vector<std::string> others;
    for (size_t index = 0; index < kEvents; ++index) {
      events += (index == 0 ? "" : ",") + (index == victim ? damaged : sound_event(index, layout));
      if (index != victim) others.push_back(as_read(index));
    }
    const std::string text = is_bare ? '[' + events + ']' : with_header(events);
    ASSERT_TRUE(is_chrome_trace(text)) << text;
    ChromeReading read = read_events_of(text);
    const bool kept_its_phase = damaged.find(R"("ph":)") != std::string::npos;
    ASSERT_TRUE(read.events.size() > others.size() || read.bad_events.count > 0 || !kept_its_phase) << text;
    // The damaged event may still be one, with other values.
    if (read.events.size() > others.size())
      read.events.erase(read.events.begin() + victim, read.events.end() - (others.size() - victim));
    ASSERT_EQ(read.events, others) << "seed " << seed << ": " << text;
    ASSERT_EQ(read.base_time, is_bare ? 0 : kChromeBase) << "seed " << seed << ": " << text;
  }
}

}  // namespace
}  // namespace rackgauge
