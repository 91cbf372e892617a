#include <gtest/gtest.h>

#include "base/output_file.h"
#include "support/errors.h"

namespace rackgauge {
namespace {

bool may_write(const FileKind& output, std::string_view name, std::string_view old_start) {
  try {
    check_kind_of_output(output, name, old_start);
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kUsage);
    return false;
  }
}

TEST(FileKind, EachKindReplacesOnlyItself) {
  const std::vector<std::pair<FileKind, std::string_view>> files = {
      {FileKind::json("bench"), "{\n  \"schema\": \"rackgauge.bench/1\",\n"},
      {FileKind::json("mesh"), R"({"schema":"rackgauge.mesh/2"})"},
      {FileKind::json("mesh-journal"), R"({"schema": "rackgauge.mesh-journal/1", )"},
      {FileKind::json("agent"), "{\n  \"schema\": \"rackgauge.agent/1\",\n"},
      {FileKind::recording(), R"({"schema": "rackgauge.agent/1", "status")"},
      {FileKind::json("rgp-info"), R"({"schema": "rackgauge.rgp-check/1")"},
      {FileKind::perftest_json(), "{\ntest_info: {"},
      {FileKind::csv("bench"), "step,role,transport"},
      {FileKind::csv("mesh"), "from,to,from_host,to_host"},
      {FileKind::html(), "<!DOCTYPE html>\n<html"},
      {FileKind::interval_log(), "#[Histogram log format version 1.3]"},
      {FileKind::perfetto(), "\n\x82\x01\x50\x01"},
      {FileKind::capture(), "B00P"}};
  for (const auto& [output, own_start] : files) {
    for (const auto& [old, start] : files) EXPECT_EQ(may_write(output, "out", start), start == own_start) << start;
    EXPECT_TRUE(may_write(output, "out", ""));
    EXPECT_TRUE(may_write(output, "out", "\n"));
    EXPECT_FALSE(may_write(output, "out", "notes"));
    EXPECT_FALSE(may_write(output, "out.png", ""));
  }
}

TEST(FileKind, AnotherProgramsDataIsKeptWhateverItsName) {
  EXPECT_FALSE(may_write(FileKind::json("timeline"), "torch.json", R"({"traceEvents": [)"));
  EXPECT_FALSE(may_write(FileKind::csv("bench"), "hosts.csv", "host,rack\n"));
  EXPECT_FALSE(may_write(FileKind::capture(), "se0.bin", "\x11\x02"));
}

TEST(FileKind, TheNameDecidesWhereTheContentsSayNothing) {
  EXPECT_TRUE(may_write(FileKind::json("bench"), "run.JSON", "placeholder"));
  EXPECT_FALSE(may_write(FileKind::json("agent"), "node.jsonl", "the end of a line"));
  EXPECT_TRUE(may_write(FileKind::json("bench"), "run.txt", ""));
  EXPECT_FALSE(may_write(FileKind::html(), "run.json", ""));
}

}  // namespace
}  // namespace rackgauge
