#include "base/json/codec.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/time.h"

namespace rackgauge {
namespace {

using Fault = JsonError::Fault;

enum class Colour { kRed, kGreen };
constexpr auto kColours = std::to_array<Named<Colour>>({{"red", Colour::kRed}, {"green", Colour::kGreen}});
constexpr const auto& names_of(Colour) { return kColours; }

struct Point {
  int8_t x = 1;
  std::optional<double> y;
  RACKGAUGE_FIELDS(x, y)
};

struct Header {
  std::string title;
  std::vector<std::string> tags;
  RACKGAUGE_FIELDS(title, tags)
};

struct Drawing : Header {
  uint64_t tags = 0;
  Colour colour = Colour::kRed;
  Nanos length = 0;
  std::string device;
  bool draft = false;
  double p99_9 = 0;
  std::variant<uint64_t, std::string> size;
  Rows<Point> points;
  std::optional<Point> origin;
  Dictionary<int> others;
  int scratch = 0;
  RACKGAUGE_FIELDS(inherited<Header>(*this), tags, colour, in_seconds(length), or_null(device), if_set(draft),
                   keyed("p99.9", p99_9), size, points, flattened(origin), flattened(others), not_stored(scratch))
};

constexpr std::string_view kDrawing =
    R"({"title": "a\"b", "tags": 18446744073709551615, "colour": "green", "length_s": 1.5, "device": null, )"
    R"("p99.9": 0.1, "size": "big", "points": [{"x": -128, "y": null}, {"x": 2, "y": 3}], "x": 7, "y": null, "k\u000a": 4})";

std::optional<Fault> fault_in(std::string_view text) try {
  from_json<Drawing>(text);
  return std::nullopt;
} catch (const JsonError& error) {
  return error.fault;
}

std::vector<int> xs_of(const Drawing& drawing) {
  std::vector<int> xs;
  drawing.points.for_each([&](const Point& point) { xs.push_back(point.x); });
  return xs;
}

TEST(JsonCodec, OneListGivesTheReaderAndTheWriter) {
  const auto drawing = from_json<Drawing>(kDrawing);
  EXPECT_EQ(drawing.title, "a\"b");
  EXPECT_EQ(drawing.tags, UINT64_MAX);
  EXPECT_EQ(drawing.colour, Colour::kGreen);
  EXPECT_EQ(drawing.length, 1500 * kMillisecond);
  EXPECT_THAT(xs_of(drawing), testing::ElementsAre(-128, 2));
  EXPECT_EQ(drawing.origin.value_or(Point()).x, 7);
  EXPECT_THAT(drawing.others, testing::ElementsAre(testing::Pair("k\n", 4)));
  EXPECT_EQ(to_json(drawing), kDrawing);
}

TEST(JsonCodec, MissingKeysKeepTheirDefaultsAndUnknownOnesArePassedOver) {
  const auto point = from_json<Point>(R"({"z": {"x": [5]}, "x": null})");
  EXPECT_EQ(point.x, 1);
  EXPECT_EQ(point.y, std::nullopt);
}

struct Palette {
  Colour main = Colour::kGreen;
  std::vector<Colour> others;
  RACKGAUGE_FIELDS(open_ended(main), open_ended(others))
};

TEST(JsonCodec, AnOpenEndedEnumPassesOverWordsThatItLacks) {
  const auto palette = from_json<Palette>(R"({"main": "blue", "others": ["blue", "green"]})");
  EXPECT_EQ(palette.main, Colour::kGreen);
  EXPECT_THAT(palette.others, testing::ElementsAre(Colour::kGreen));
}

TEST(JsonCodec, WhatIsNotFiniteIsNull) {
  EXPECT_EQ(to_json(std::vector{std::nan(""), HUGE_VAL, 2.0}), "[null, null, 2]");
  EXPECT_TRUE(std::isnan(from_json<std::vector<double>>("[null]").front()));
}

TEST(JsonCodec, AnIntegerMayHaveBeenSavedAgainWithAnExponent) {
  EXPECT_EQ(from_json<int64_t>("1.7e18"), 1'700'000'000'000'000'000);
}

TEST(JsonCodec, TellsFaultsApart) {
  for (const char* text : {R"({"x": 128})", R"({"tags": -1})", R"({"tags": 1e20})", R"({"title": 1})", "[]",
                           R"({"colour": "blue"})", R"({"points": [[]]})", R"({"length_s": 1e10})"})
    EXPECT_EQ(fault_in(text), Fault::kWrongType) << text;
  for (const char* text : {"", R"({"title": "a)", "{\"tags\": 1,\n", R"({"draft": tr)"})
    EXPECT_EQ(fault_in(text), Fault::kCutShort) << text;
  for (const char* text : {"{]", R"({"tags": 1,})", "{} {}"}) EXPECT_EQ(fault_in(text), Fault::kSyntax) << text;
  EXPECT_EQ(fault_in(R"({"points": [{"z": )" + std::string(kDeepestJson, '[')), Fault::kTooDeep);
  EXPECT_THROW(from_json<int>("1x"), JsonError);
}

TEST(JsonCodec, AFaultNamesItsKey) {
  EXPECT_THAT([] { from_json<Drawing>(R"({"points": [{}, {"y": "far"}]})"); },
              testing::ThrowsMessage<JsonError>(testing::StartsWith("points[1].y ")));
}

TEST(JsonCodec, RowsStayInTheTextUntilTheyAreWalked) {
  int readings = 0;
  Drawing drawing;
  read_json_prefix(kDrawing, json_type<Drawing>(), &drawing, [&](const auto& read) { ++readings, read(); });
  EXPECT_EQ(readings, 0);
  EXPECT_THAT(xs_of(drawing), testing::ElementsAre(-128, 2));
  EXPECT_EQ(to_json(drawing), kDrawing);
  EXPECT_EQ(readings, 2);
}

TEST(JsonCodec, AnyValueKeepsEveryDigit) {
  constexpr std::string_view kText = R"({"ts": 1700000000000000.123, "args": [true, null, "x", {"a": -1}]})";
  const auto value = from_json<JsonValue>(kText);
  EXPECT_EQ(value["ts"].text, "1700000000000000.123");
  EXPECT_EQ(value["args"].items.back()["a"].number(), -1);
  EXPECT_TRUE(value["no"]["such"].is_null());
  EXPECT_EQ(to_json(value), kText);
}

}  // namespace
}  // namespace rackgauge
