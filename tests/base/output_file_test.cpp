#include "base/output_file.h"

#include <sys/resource.h>

#include <csignal>

#include "support/errors.h"
#include "support/scratch_folder.h"

namespace rackgauge {
namespace {

TEST(OutputFile, AnOlderFileSurvivesUntilTheNewOneIsWhole) {
  const ScratchFolder folder;
  const OutputFile file(folder.write("result", "old"), std::nullopt);
  EXPECT_EQ(folder.read("result"), "old");
  EXPECT_EQ(folder.entries(), 1);
  file.write("new");
  EXPECT_EQ(folder.read("result"), "new");
  EXPECT_EQ(folder.entries(), 1);
}

TEST(OutputFile, WritesThroughALink) {
  const ScratchFolder folder;
  std::filesystem::create_symlink(folder.write("target", "old"), folder.path() / "link");
  const OutputFile file(folder.path() / "link", std::nullopt);
  EXPECT_TRUE(file.is_same_as(folder.path() / "target"));
  file.write("new");
  EXPECT_EQ(folder.read("target"), "new");
}

TEST(OutputFile, RefusesAPlaceThatCannotBeWritten) {
  const ScratchFolder folder;
  EXPECT_THAT(usage_error_of([&] { const OutputFile file(folder.path() / "absent/result", std::nullopt); }),
              HasSubstr("No such file"));
  EXPECT_THAT(usage_error_of([&] { const OutputFile file(folder.path(), std::nullopt); }), HasSubstr("Is a directory"));
}

TEST(OutputFile, APieceThatWasLostSpoilsTheFileEvenIfRoomComesFree) {
  const ScratchFolder folder;
  const OutputFile file(folder.write("result", "old"), std::nullopt);
  const auto produce = [](const Sink& sink) {
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small{2, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    const std::string fault = error_of([&] { sink("start"); });
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    EXPECT_THAT(fault, HasSubstr("File too large"));
    sink("end");
  };
  EXPECT_THAT(error_of([&] { file.write_pieces(produce); }), HasSubstr("File too large"));
  EXPECT_EQ(folder.read("result"), "old");
}

TEST(OutputFile, ReportsAFullDevice) {
  EXPECT_THAT(error_of([] { OutputFile("/dev/full", FileKind::html()).write("x"); }), HasSubstr("No space left"));
}

}  // namespace
}  // namespace rackgauge
