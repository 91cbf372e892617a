#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/environment.h"
#include "base/input_file.h"
#include "rackgauge/rgp.h"
#include "rgp/builder.h"
#include "support/capture_checks.h"
#include "support/scratch_folder.h"

namespace rackgauge::rgp {
namespace {

size_t below(size_t limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, limit)); }

std::string noise(size_t size) {
  return *rc::gen::container<std::string>(size, rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<char>()));
}

// Any tokens at all, behind the header of gfx9, gfx10, gfx11 or gfx12.
std::string any_stream(size_t generation) {
  constexpr std::array<uint64_t, 4> kHeaders = {0xf8011, 0x111, 0x191, 0x211};
  return encoded(kHeaders.at(generation)) + noise(32 * below(12) + (generation == 0 ? 32 : 24));
}

std::string any_capture() {
  Builder builder;
  const size_t generation = below(4);
  for (size_t left = 1 + below(4); left > 0; --left) builder.add_stream(below(3), any_stream(generation));
  for (size_t left = below(3); left > 0; --left) builder.add_code_object("\177ELF\2\1\1" + noise(below(200)), below(9));
  return builder.finish({}, {}).bytes;
}

std::string mutated(std::string file) {
  constexpr std::array<uint32_t, 7> kEdgeValues = {0, 1, 15, 16, 0x7fffffff, 0x80000000, 0xffffffff};
  const Contents contents = read_contents(file);
  for (size_t left = 1 + below(4); left > 0; --left) {
    // Half go for the first fields of a chunk, where the sizes and counts are.
    const size_t at = below(2) == 0 || contents.chunks.empty()
                          ? below(file.size())
                          : contents.chunks[below(contents.chunks.size())].offset + 4 * below(12);
    const std::string damage = below(2) == 0 ? encoded(kEdgeValues.at(below(kEdgeValues.size()))) : noise(1 + below(8));
    if (holds(file, at, damage.size())) damage.copy(&file[at], damage.size());
  }
  if (below(8) == 0) file.erase(below(file.size()), 1 + below(3));
  if (below(4) == 0) file.resize(below(file.size()));
  return file;
}

TEST(RgpProperties, WhatIsWrittenIsReadAndRewrittenAlike) {
  const ScratchFolder folder;
  EXPECT_TRUE(rc::check([&] {
    const size_t generation = below(4);
    std::vector<std::pair<unsigned, std::string>> streams(1 + below(4));
    Writer writer;
    for (auto& [engine, tokens] : streams) {
      engine = below(40);
      tokens = any_stream(generation);
      writer.add_stream(engine, span_of(tokens));
    }
    writer.add_code_object(span_of("\177ELF" + noise(below(9))));
    const ClockChoices clocks = writer.write(folder.path() / "first", {}, {.device_hz = below(2) * 900'000'000});

    const Reader reader(folder.path() / "first");
    RC_ASSERT(reader.shader_clock().hz == clocks.shader.hz);
    RC_ASSERT(reader.memory_clock().hz ==
              (clocks.memory.source == ClockSource::kDevice ? 900'000'000U : 1'000'000'000U));
    RC_ASSERT(std::ranges::count(reader.problems(), Severity::kError, &Problem::severity) == 0);
    RC_ASSERT(reader.streams().size() == streams.size());
    for (size_t index = 0; const StreamView& stream : reader.streams()) {
      const auto& [engine, tokens] = streams[index++];
      RC_ASSERT(stream.shader_engine == engine);
      RC_ASSERT(std::string(view_of(stream.tokens)) == tokens.substr(generation == 0 ? 8 : 0));
    }
    Writer(reader).write(folder.path() / "second");
    RC_ASSERT(folder.read("second") == folder.read("first"));
  }));
}

TEST(RgpProperties, MutatedCapturesAreSurvived) {
  EXPECT_TRUE(rc::check([] {
    const std::string file = any_capture();
    for (int round = 0; round < 10; ++round) require_survival(mutated(file));
  }));
}

TEST(RgpProperties, MutatedFilesOfTheCorpusAreSurvived) {
  const std::filesystem::path corpus = std::filesystem::path(environment("RACKGAUGE_CORPUS")) / "rgp";
  if (!is_directory(corpus / "files")) GTEST_SKIP() << "RACKGAUGE_CORPUS has no rgp/ folder";
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(corpus)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() == ".rgp" || path.extension() == ".rdf") files.emplace_back(InputFile(path).bytes());
  }
  std::ranges::sort(files);
  EXPECT_TRUE(rc::check([&] {
    for (int round = 0; round < 3; ++round) require_survival(mutated(files[below(files.size())]));
  }));
}

TEST(RgpReader, GivesChunksAndDispatches) {
  const ScratchFolder folder;
  // gfx9: a launch, a wave's start, 400 cycles and its end.
  const std::string stream = encoded<uint64_t>(0xf8011) + encoded<uint64_t>(0x0003'0000'0001'008f) +
                             encoded<uint64_t>(0x0000'0006'0640'0000) + std::string(16, '\0');
  Writer writer;
  writer.add_stream(0, span_of(stream));
  EXPECT_EQ(writer.write(folder.path() / "a.rgp", {.given_hz = 2'000'000'000}).memory.source, ClockSource::kAssumed);

  const Reader reader(folder.path() / "a.rgp");
  EXPECT_EQ(reader.chunks().back().name, "sqtt-data");
  EXPECT_EQ(reader.chunks().back().data.size(), 8 + 32);
  ASSERT_EQ(reader.dispatches().size(), 1);
  EXPECT_EQ(reader.dispatches().front().duration_ns, 200);
  EXPECT_THROW(Writer(reader).write(folder.path() / "a.rgp"), std::runtime_error);
}

}  // namespace
}  // namespace rackgauge::rgp
