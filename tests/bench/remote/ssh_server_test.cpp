#include "bench/remote/ssh_server.h"

#include "base/version.h"
#include "bench/control/messages.h"
#include "support/errors.h"

namespace rackgauge {
namespace {

const ssh::Transcript::Attempt kSshAttempt{"ssh", "me@node7", "/opt/rackgauge"};

std::string said_by_the_shell(std::string_view release = kVersionText) {
  return ssh::marked_line("connection", "192.0.2.1 40000 192.0.2.7 22") + ssh::marked_line("program", "/bin/rg") +
         ssh::marked_line("release", fmt::format("rackgauge {}", release));
}

std::string said_by_the_server(uint64_t protocol = control::kVersion) {
  return ssh::marked_line(ssh::kListening, fmt::format("{} 4242", protocol));
}

TEST(SshTranscript, FindsTheServerAmongBannersInPiecesOfAnySize) {
  const std::string text = "Welcome\r\nlistening 2 1\n" + std::string(100'000, 'x') + said_by_the_shell() +
                           "no line feed" + said_by_the_server();
  for (const size_t size : {1, 7, 1 << 20}) {
    ssh::Transcript transcript;
    for (size_t at = 0; at < text.size(); at += size) transcript.add_output(std::string_view(text).substr(at, size));
    EXPECT_EQ(transcript.port(), 4242);
    EXPECT_EQ(transcript.ssh_address(), "192.0.2.7");
    EXPECT_FALSE(transcript.other_release(kSshAttempt));
  }
}

TEST(SshTranscript, ALoginThatEchoesTheCommandHasNotAnswered) {
  ssh::Transcript transcript;
  transcript.add_output(ssh::remote_command("/opt/rackgauge", {}) + '\n');
  EXPECT_FALSE(transcript.found_program());
  EXPECT_FALSE(transcript.other_release(kSshAttempt));
}

TEST(SshTranscript, AnotherReleaseOrProtocolIsNoticed) {
  for (const std::string& text :
       {said_by_the_shell("0.0.9"), said_by_the_shell() + said_by_the_server(control::kVersion + 1)}) {
    ssh::Transcript transcript;
    transcript.add_output(text);
    EXPECT_TRUE(transcript.other_release(kSshAttempt)) << text;
  }
}

TEST(SshTranscript, EachQuestionIsAnsweredOnce) {
  ssh::Transcript transcript;
  transcript.add_output(ssh::marked_line(ssh::kAsking));
  EXPECT_TRUE(transcript.take_question());
  EXPECT_FALSE(transcript.take_question());
}

TEST(SshTranscript, TheServersOwnErrorIsPickedOutEvenOnARemoteTerminal) {
  ssh::Transcript transcript;
  transcript.add_errors("a banner\n");
  transcript.add_output(said_by_the_shell() + "rackgauge: its cause\r\nhint: its remedy\r\n");
  transcript.add_errors("Connection to node7 closed.\r\n");
  const Error error = transcript.explain_exit(kSshAttempt, 1);
  EXPECT_THAT(error.what(), AllOf(::testing::EndsWith(": its cause"), Not(HasSubstr("banner"))));
  EXPECT_EQ(error.hint(), "its remedy");
}

TEST(SshTranscript, FailuresHaveTheCodesOfAConnection) {
  ssh::Transcript transcript;
  transcript.add_errors("\x1b[2JNo route to host\n");
  EXPECT_EQ(transcript.explain_exit(kSshAttempt, 255).code(), ErrorCode::kUnreachable);
  EXPECT_EQ(transcript.explain_silence(kSshAttempt, kSecond).code(), ErrorCode::kTimeout);
  EXPECT_THAT(transcript.explain_exit(kSshAttempt, 255).what(), AllOf(HasSubstr("No route"), Not(HasSubstr("\x1b"))));
}

}  // namespace
}  // namespace rackgauge
