#include "capture/capture_file.h"

#include "support/errors.h"
#include "support/scratch_folder.h"

namespace rackgauge::capture {
namespace {

TEST(CaptureFile, AFileThatShrankIsNotBlamedForItsZeros) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("input", std::string(4096, '\0'));
  const CaptureFile capture(path);
  EXPECT_THAT(error_of([&] { capture.require(); }), Not(HasSubstr("shrank")));
  std::filesystem::resize_file(path, 0);
  EXPECT_THAT(error_of([&] { capture.require(); }), HasSubstr("shrank"));
}

}  // namespace
}  // namespace rackgauge::capture
