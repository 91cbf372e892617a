#include "view/stacks/stacks.h"

#include <gtest/gtest.h>

namespace rackgauge {
namespace {

std::string written_by(void (*write)(const ProfileResult&, const Sink&), const ProfileResult& profile) {
  std::string text;
  write(profile, [&](std::string_view piece) { text += piece; });
  return text;
}

ProfileResult profile_of_every_state() {
  ProfileResult profile;
  profile.events = {{.name = "cpu-clock", .unit = "ns"}};
  profile.functions = {
      {.name = "main"}, {.name = "work"}, {.name = "schedule", .kind = FrameKind::kKernel}, {.name = "work"}};
  profile.stacks = {{.thread = "b", .frames = {0, 1}, .samples = 3, .counts = {3000}},
                    {.thread = "a", .frames = {0, 2}, .samples = 1, .counts = {1000}},
                    {.thread = "b", .frames = {0, 3}, .samples = 2, .counts = {2000}},
                    {.thread = "a", .samples = 7, .counts = {7000}},
                    {.thread = "a", .state = ThreadState::kBlocked, .frames = {0, 1}, .samples = 1, .wait_ns = 1400},
                    {.thread = "a", .state = ThreadState::kBlocked, .frames = {0, 3}, .samples = 1, .wait_ns = 1400},
                    {.thread = "a", .state = ThreadState::kBlocked, .frames = {0}, .samples = 1, .wait_ns = 400},
                    {.thread = "a", .state = ThreadState::kRunnable, .frames = {0, 2}, .samples = 1, .wait_ns = 5000}};
  return profile;
}

TEST(Folded, StacksThatReadAlikeAreOneLine) {
  EXPECT_EQ(written_by(write_folded, profile_of_every_state()),
            "a;[unknown] 7\na;main;schedule_[k] 1\nb;main;work 5\n");
}

TEST(Folded, AnEventThatIsNoClockWeighsByItsCount) {
  ProfileResult profile = profile_of_every_state();
  profile.events = {{.name = "page-faults"}};
  EXPECT_TRUE(written_by(write_folded, profile).ends_with("b;main;work 5000\n"));
}

TEST(Folded, WaitsAreAddedBeforeTheyAreRoundedToMicroseconds) {
  ProfileResult profile = profile_of_every_state();
  profile.off_cpu = true;
  EXPECT_EQ(written_by(write_folded, profile), "a;main;schedule_[k];[waiting for a CPU] 5\na;main;work 3\n");
}

TEST(Folded, ANameForgesNoFrameAndNoLine) {
  ProfileResult profile = profile_of_every_state();
  profile.functions = {{.name = "f;g 9\nh\x1b\xff"}, {.name = ""}};
  profile.stacks = {{.thread = "t;\r", .frames = {0, 1}, .samples = 1, .counts = {1}}};
  EXPECT_EQ(written_by(write_folded, profile), "t:;f:g 9?h?\xEF\xBF\xBD;[unknown] 1\n");
}

TEST(StackFiles, ASecondRunReplacesTheFirstRunsFileWhateverItsName) {
  ProfileResult profile = profile_of_every_state();
  for (const std::string& function : {std::string("f<a, b>"), std::string(2 * kKindBytes, 'f')}) {
    profile.functions[0].name = function;
    profile.stacks.resize(3);
    profile.stacks[1].thread = "[a";
    const std::string folded = written_by(write_folded, profile).substr(0, kKindBytes);
    const std::string pprof = written_by(write_pprof, profile).substr(0, kKindBytes);
    for (const char* name : {"out", "out.folded", "stacks.txt"}) {
      EXPECT_NO_THROW(check_kind_of_output(FileKind::folded(), name, folded));
      EXPECT_THROW(check_kind_of_output(FileKind::folded(), name, pprof), Error);
    }
    for (const char* name : {"out", "x.pprof", "x.pb.gz"}) {
      EXPECT_NO_THROW(check_kind_of_output(FileKind::pprof(), name, pprof));
      EXPECT_THROW(check_kind_of_output(FileKind::pprof(), name, folded), Error);
    }
  }
}

TEST(StackFiles, OtherFilesAreKept) {
  EXPECT_THROW(check_kind_of_output(FileKind::pprof(), "x.tar.gz", "\x1F\x8B\x08\x08 an archive"), Error);
  EXPECT_THROW(check_kind_of_output(FileKind::folded(), "main.c", "int a;\nint b;\n"), Error);
  EXPECT_THROW(check_kind_of_output(FileKind::folded(), "notes.txt", "rack;row 7\nand more\n"), Error);
  EXPECT_THROW(check_kind_of_output(FileKind::folded(), "out.gz", ""), Error);
}

}  // namespace
}  // namespace rackgauge
