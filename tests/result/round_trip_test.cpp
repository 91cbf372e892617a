// Fills each result with random values, by walking its field list, and compares them after a write and a read.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "base/json/codec.h"
#include "base/time.h"
#include "result/catalog.h"
#include "result/saved_file.h"
#include "stats/hdr_encoding.h"
#include "stats/histogram.h"
#include "support/scratch_folder.h"

namespace rackgauge {
namespace {

using Shape = JsonType::Shape;

class RandomValues {
 public:
  explicit RandomValues(uint64_t seed) : random_(seed) {}

  void fill(const JsonType& type, void* value, bool in_seconds = false) {
    switch (type.shape) {
      case Shape::kBoolean:
        *static_cast<bool*>(value) = below(2) == 1;
        break;
      case Shape::kInteger:
        // A double holds seconds to the nanosecond for 13 days, and more.
        store_integer(type, value, in_seconds ? below(13 * kDay) : random_() >> below(64));
        break;
      case Shape::kDouble:
        *static_cast<double*>(value) = finite_number();
        break;
      case Shape::kText:
        type.load == nullptr ? void(*static_cast<std::string*>(value) = text()) : load_some_word(type, value);
        break;
      case Shape::kStruct:
        for (const JsonField& field : type.fields)
          fill(*field.type, static_cast<char*>(value) + field.offset, field.style.in_seconds);
        break;
      case Shape::kAny:
        *static_cast<JsonValue*>(value) = {.type = JsonValue::Type::kString, .text = text()};
        break;
      default:
        fill_items(type, value, in_seconds);
    }
  }

 private:
  uint64_t below(uint64_t end) { return random_() % end; }

  double finite_number() {
    const auto number = std::bit_cast<double>(random_());
    return std::isfinite(number) && below(2) == 0 ? number : static_cast<double>(below(100));
  }

  std::string text() {
    constexpr std::array kPieces = {"a", "\"", "\\", "\n", "\x1b", "\x7f", " ", "é", "😀", "null", "</script>"};
    std::string text;
    for (uint64_t pieces = below(4); pieces > 0; --pieces) text += kPieces.at(below(kPieces.size()));
    return text;
  }

  // A type that is stored as text takes whichever of the samples it gives back unchanged.
  void load_some_word(const JsonType& type, void* value) {
    if (!type.words.empty()) return type.load(value, type.words[below(type.words.size())]);
    Histogram times;
    times.record(below(kSecond), 1 + below(100));
    for (const std::string& sample :
         {encode_hdr(times.take()), fmt::format("burst:{}", 2 + below(9)), fmt::format("p99<{}us", 1 + below(99))}) {
      try {
        type.load(value, sample);
        if (type.save(value) == sample) return;
      } catch (const Error&) {
        continue;
      }
    }
    ADD_FAILURE() << "no sample suits a type that is stored as '" << type.save(value) << "'";
  }

  void fill_items(const JsonType& type, void* holder, bool in_seconds) {
    type.clear(holder);
    const uint64_t count = type.shape == Shape::kVariant    ? 1
                           : type.shape == Shape::kOptional ? std::min<uint64_t>(below(4), 1)
                                                            : below(3);
    for (uint64_t index = 0; index < count; ++index) {
      const size_t choice = below(type.item_types.size());
      fill(*type.item_types[choice], type.add(holder, fmt::format("key {}{}", index, text()), choice), in_seconds);
    }
  }

  std::mt19937_64 random_;
};

// Every value under its path, read from memory and not through the writer.
void list_values(const JsonType& type, const void* value, const std::string& path, std::vector<std::string>& lines) {
  std::string text;
  if (type.shape == Shape::kBoolean) text = fmt::to_string(*static_cast<const bool*>(value));
  if (type.shape == Shape::kInteger) text = fmt::to_string(load_unsigned(type, value));
  if (type.shape == Shape::kDouble) text = fmt::format("{:a}", *static_cast<const double*>(value));
  if (type.shape == Shape::kAny) text = static_cast<const JsonValue*>(value)->text;
  if (type.shape == Shape::kText)
    text = type.save != nullptr ? type.save(value) : *static_cast<const std::string*>(value);
  lines.push_back(fmt::format("{} = {}", path, text));
  for (const JsonField& field : type.fields)
    list_values(*field.type, static_cast<const char*>(value) + field.offset, path + '.' + field.key, lines);
  if (type.for_each == nullptr) return;
  type.for_each(value, [&](std::string_view key, const JsonType& item_type, const void* item) {
    list_values(item_type, item, fmt::format("{}[{}]", path, key), lines);
  });
}

std::vector<std::string> values_in(const JsonType& type, const void* value) {
  std::vector<std::string> lines;
  list_values(type, value, "", lines);
  return lines;
}

class EachResult : public testing::TestWithParam<size_t> {};

TEST_P(EachResult, IsReadBackUnchanged) {
  const ResultType& result = result_types()[GetParam()];
  const JsonType& type = result.type();
  const ScratchFolder folder;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const std::shared_ptr<void> written(result.make(), result.destroy);
    RandomValues(seed).fill(type, written.get());
    read_json(fmt::format(R"({{"schema": "{}"}})", schema_of(result.name)), type, written.get());
    std::string text;
    write_json(type, written.get(), seed % 2 == 0 ? JsonLayout::kIndented : JsonLayout::kOneLine,
               [&](std::string_view piece) { text += piece; });

    const SavedFile file(folder.write(fmt::format("{}.json", seed), text));
    ASSERT_EQ(file.kind(), result.name);
    const std::shared_ptr<void> read(result.make(), result.destroy);
    file.read_into(type, read.get());
    ASSERT_EQ(values_in(type, read.get()), values_in(type, written.get())) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(Results, EachResult, testing::Range<size_t>(0, result_types().size()), [](const auto& test) {
  std::string name(result_types()[test.param].name);
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace rackgauge
