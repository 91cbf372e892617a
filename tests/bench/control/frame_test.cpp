#include <rapidcheck.h>
#include <sys/socket.h>

#include "base/output_file.h"
#include "bench/control/channel.h"
#include "support/errors.h"

namespace rackgauge::control {
namespace {

using namespace std::string_literals;

class FrameTest : public testing::Test {
 protected:
  FrameTest() {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
    near = Fd(ends[0]);
    far = Fd(ends[1]);
  }

  std::optional<Message> receive(std::string_view bytes) {
    write_all(far.get(), bytes);
    return reader.read(near);
  }

  Fd near;
  Fd far;
  FrameReader reader{1024};
};

TEST_F(FrameTest, AFrameMayArriveByteByByte) {
  const std::string frame = "RKGG\0\0\0\x1d{\"type\": \"blob\", \"text\": \"7\"}"s;
  EXPECT_EQ(to_frame(Blob{"7"}), frame);
  for (const char& byte : std::string_view(frame).substr(0, frame.size() - 1)) EXPECT_FALSE(receive({&byte, 1}));
  EXPECT_EQ(std::get<Blob>(*receive("}")).text, "7");
}

TEST_F(FrameTest, WhatFollowsAFrameStaysInTheSocket) {
  EXPECT_TRUE(receive(to_frame(Ping{}) + "data"));
  std::array<char, 8> rest{};
  EXPECT_EQ(recv(near.get(), rest.data(), rest.size(), 0), 4);
}

TEST_F(FrameTest, JunkIsRefusedAtOnce) {
  EXPECT_THAT(error_of([&] { receive("GET "); }), HasSubstr("does not speak"));
}

TEST_F(FrameTest, AnOversizedFrameIsRefusedBeforeItsBody) {
  EXPECT_THAT(error_of([&] { receive("RKGG\xff\xff\xff\xff"); }), HasSubstr("4294967295 bytes is over the limit"));
}

TEST(Messages, UnknownKeysArePassedOver) {
  EXPECT_TRUE(std::get<Status>(decode(R"({"type":"status","crowded":true,"newer":[1]})")).oversubscribed);
}

TEST(Messages, APeersWordsCannotSteerATerminal) {
  EXPECT_EQ(std::get<Failure>(decode(R"({"type":"failure","cause":"a\u001b[2J\nb","hint":""})")).cause, "a?[2J?b");
}

TEST(Messages, MalformedOnesAreRefused) {
  for (const std::string& text : {""s, "[]"s, R"({"type":"dance"})"s, R"({"type":"begin_step","size_bytes":-1})"s,
                                  R"({"type":"begin_step","size_bytes":1.5})"s, std::string(100'000, '['),
                                  R"({"type":"time","monotonic_ns":-1})"s, R"({"type":"review","start_ns":-1})"s,
                                  R"({"type":"begin_step","offer":{"warmup_ns":-1}})"s,
                                  R"({"type":"configured","client_cpus":[8192],"server_cpus":[]})"s}) {
    EXPECT_THAT(error_of([&] { decode(text); }), HasSubstr("message is malformed")) << text.substr(0, 80);
  }
}

TEST(Messages, ADamagedOneIsRefusedOrReadsBackTheSame) {
  const std::string sound = encode(Configure{{{"--transport", "tcp"}, {"--size", "64"}}, CpuRequest{.cpus = {1}}});
  EXPECT_TRUE(rc::check([&] {
    std::string damaged = sound;
    damaged[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, sound.size()))] =
        *rc::gen::arbitrary<char>();
    std::string again;
    try {
      again = encode(decode(damaged));
    } catch (const Error&) {
      return;
    }
    RC_ASSERT(encode(decode(again)) == again);
  }));
}

}  // namespace
}  // namespace rackgauge::control
