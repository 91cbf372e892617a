#include "base/input_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>

#include "base/fd.h"
#include "rackgauge/rgp.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace rackgauge {
namespace {

constexpr size_t kSize = 1 << 20;

TEST(InputFile, WhatAFileLosesReadsAsZerosAndIsAnError) {
  for (const size_t kept : {size_t{0}, size_t{100'000}, kSize - 1}) {
    const ScratchFolder folder;
    const std::filesystem::path path = folder.write("input", std::string(kSize, 'x'));
    const InputFile file(path);
    EXPECT_EQ(file.read([&] { return std::ranges::count(file.bytes(), 'x'); }), kSize);
    std::filesystem::resize_file(path, kept);
    EXPECT_EQ(std::ranges::count(file.bytes(), 'x'), kept);
    EXPECT_THAT(error_of([&] { file.read([] {}); }), HasSubstr("shrank"));
    EXPECT_THAT(error_of([&] { file.read([] { throw Error("not valid"); }); }), HasSubstr("shrank"));
  }
}

TEST(InputFile, ALossIsRememberedWhenTheFileGrowsAgain) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("input", std::string(kSize, 'x'));
  {
    const InputFile file(path);
    std::filesystem::resize_file(path, 0);
    EXPECT_EQ(std::ranges::count(file.bytes(), 'x'), 0);
    std::filesystem::resize_file(path, 2 * kSize);
    EXPECT_TRUE(file.loss());
  }
  EXPECT_FALSE(InputFile(path).loss());
}

TEST(InputFile, AFileThatGrowsOrIsRenamedAwayLosesNothing) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("input", "first");
  const InputFile file(path);
  std::filesystem::resize_file(path, kSize);
  std::filesystem::rename(path, folder.path() / "rotated");
  folder.write("input", "");
  EXPECT_EQ(file.read([&] { return file.bytes(); }), "first");
}

TEST(InputFileDeathTest, OtherBusErrorsStillEndTheProcess) {
  const ScratchFolder folder;
  const InputFile guarded(folder.write("input", "text"));
  const Fd empty(open(folder.write("empty", "").c_str(), O_RDONLY));
  void* page = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, empty.get(), 0);
  // A sanitizer's handler, which came before ours, exits by itself.
  EXPECT_DEATH(std::ignore = +*static_cast<const volatile char*>(page), "");
  munmap(page, 1);
}

TEST(InputFile, TheLibrarysReaderOutlivesItsFile) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "frame.rgp";
  rgp::Writer().write(path, {.given_hz = 2'000'000'000}, {.given_hz = 1'000'000'000});
  const rgp::Reader reader(path);
  EXPECT_THAT(reader.dispatches(), IsEmpty());
  std::filesystem::resize_file(path, 0);
  EXPECT_THAT(error_of([&] { reader.dispatches(); }), HasSubstr("shrank"));
  EXPECT_THAT(error_of([&] { const rgp::Writer writer(reader); }), HasSubstr("shrank"));
}

}  // namespace
}  // namespace rackgauge
