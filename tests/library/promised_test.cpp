// What include/rackgauge promises. If a declaration goes or changes, this does not compile; if a definition goes, it
// does not link. Add to it, and never take away.
#include <gmock/gmock.h>

#include "rackgauge/cpu.h"
#include "rackgauge/rgp.h"

namespace rackgauge {
namespace {

using std::optional;
using std::string;
using std::vector;
using Bytes = std::span<const std::byte>;
using Path = std::filesystem::path;

// Naming the type chooses among overloads, so that more may be added.
template <typename Member, typename Owner>
bool has(std::type_identity_t<Member> Owner::*member) {
  const volatile auto kept = member;
  return kept != nullptr;
}

TEST(Promised, CpuIdentity) {
  const auto identity = static_cast<CpuIdentity (*)()>(identify_cpu)();
  EXPECT_FALSE(identity.uarch.empty());
  EXPECT_TRUE(has<string>(&CpuIdentity::vendor));
  EXPECT_TRUE(has<unsigned>(&CpuIdentity::family));
  EXPECT_TRUE(has<unsigned>(&CpuIdentity::model));
  EXPECT_TRUE(has<unsigned>(&CpuIdentity::stepping));
  EXPECT_TRUE(has<string>(&CpuIdentity::uarch));
}

TEST(Promised, Counting) {
  RegionCounter counter(std::string_view("page-faults"));
  RegionCounter moved(std::move(counter));
  counter = std::move(moved);
  static_assert(std::is_nothrow_move_constructible_v<RegionCounter> &&
                std::is_nothrow_move_assignable_v<RegionCounter>);
  EXPECT_TRUE(has<void()>(&RegionCounter::start));
  EXPECT_TRUE(has<vector<EventCount>()>(&RegionCounter::stop));
  EXPECT_TRUE(has<string>(&EventCount::name));
  EXPECT_TRUE(has<optional<double>>(&EventCount::value));
  EXPECT_TRUE(has<double>(&EventCount::running_share));
  EXPECT_TRUE(has<string>(&EventCount::reason));
  EXPECT_TRUE(has<bool>(&EventCount::read_directly));
}

TEST(Promised, WhatACaptureHolds) {
  EXPECT_TRUE(has<uint64_t>(&rgp::Problem::offset));
  EXPECT_TRUE(has<string>(&rgp::Problem::rule));
  EXPECT_TRUE(has<rgp::Severity>(&rgp::Problem::severity));
  EXPECT_TRUE(has<string>(&rgp::Problem::message));
  EXPECT_TRUE(has<string>(&rgp::Problem::remedy));
  EXPECT_TRUE(has<optional<uint64_t>>(&rgp::ClockReading::hz));
  EXPECT_TRUE(has<rgp::ClockOrigin>(&rgp::ClockReading::origin));
  EXPECT_TRUE(has<optional<uint64_t>>(&rgp::ClockReading::recovered_hz));
  EXPECT_TRUE(has<string>(&rgp::ChunkView::name));
  EXPECT_TRUE(has<uint64_t>(&rgp::ChunkView::offset));
  EXPECT_TRUE(has<Bytes>(&rgp::ChunkView::header));
  EXPECT_TRUE(has<Bytes>(&rgp::ChunkView::data));
  EXPECT_TRUE(has<unsigned>(&rgp::StreamView::shader_engine));
  EXPECT_TRUE(has<uint64_t>(&rgp::StreamView::waves));
  EXPECT_TRUE(has<uint64_t>(&rgp::StreamView::last_cycle));
  EXPECT_TRUE(has<Bytes>(&rgp::StreamView::tokens));
  EXPECT_TRUE(has<string>(&rgp::Dispatch::name));
  EXPECT_TRUE(has<int64_t>(&rgp::Dispatch::start_ns));
  EXPECT_TRUE(has<optional<int64_t>>(&rgp::Dispatch::duration_ns));
  EXPECT_TRUE(has<uint64_t>(&rgp::Dispatch::waves));
}

TEST(Promised, Reader) {
  using rgp::Reader;
  EXPECT_THROW(const Reader reader(Path("/nonexistent")), std::runtime_error);
  static_assert(std::is_copy_constructible_v<Reader> && std::is_copy_assignable_v<Reader>);
  EXPECT_TRUE(has<const vector<rgp::Problem>&() const>(&Reader::problems));
  EXPECT_TRUE(has<vector<rgp::ChunkView>() const>(&Reader::chunks));
  EXPECT_TRUE(has<vector<rgp::StreamView>() const>(&Reader::streams));
  EXPECT_TRUE(has<rgp::ClockReading() const>(&Reader::shader_clock));
  EXPECT_TRUE(has<rgp::ClockReading() const>(&Reader::memory_clock));
  EXPECT_TRUE(has<vector<rgp::Dispatch>() const>(&Reader::dispatches));
  EXPECT_TRUE(has<rgp::InstructionProfile(std::span<const rgp::CodeObjectView>) const>(&Reader::instructions));
}

TEST(Promised, Writer) {
  using rgp::Writer;
  Writer writer;
  Writer moved(std::move(writer));
  writer = std::move(moved);
  EXPECT_THROW(Writer(rgp::Reader("/nonexistent")), std::runtime_error);
  EXPECT_TRUE(has<void(unsigned, Bytes)>(&Writer::add_stream));
  EXPECT_TRUE(has<void(Bytes, uint64_t)>(&Writer::add_code_object));
  EXPECT_TRUE(has<rgp::ClockChoices(const Path&, rgp::ClockHints, rgp::ClockHints) const>(&Writer::write));
  // With the arguments that may be left out.
  EXPECT_THROW(writer.add_code_object(Bytes()), std::runtime_error);
  EXPECT_THROW(writer.write("/nonexistent/out.rgp"), std::runtime_error);
}

TEST(Promised, Clocks) {
  const rgp::ClockHints hints{1, 2};
  EXPECT_EQ(hints.given_hz, 1);
  EXPECT_EQ(hints.device_hz, 2);
  EXPECT_TRUE(has<uint64_t>(&rgp::ClockChoice::hz));
  EXPECT_TRUE(has<rgp::ClockSource>(&rgp::ClockChoice::source));
  EXPECT_TRUE(has<rgp::ClockChoice>(&rgp::ClockChoices::shader));
  EXPECT_TRUE(has<rgp::ClockChoice>(&rgp::ClockChoices::memory));
}

TEST(Promised, EnumeratorsKeepTheirNumbers) {
  const auto numbers = [](auto... values) { return vector{static_cast<int>(values)...}; };
  using enum rgp::Severity;
  using enum rgp::ClockOrigin;
  using enum rgp::ClockSource;
  EXPECT_THAT(numbers(kWarning, kError), testing::ElementsAre(0, 1));
  EXPECT_THAT(numbers(kReported, kSubstituted, kMissing), testing::ElementsAre(0, 1, 2));
  EXPECT_THAT(numbers(kGiven, kRecovered, kDevice, kAssumed, kCapture), testing::ElementsAre(0, 1, 2, 3, 4));
}

}  // namespace
}  // namespace rackgauge
