#include "cpu/events/perf_json.h"

#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace rackgauge::cpu {
namespace {

using nlohmann::json;

// Entries are handed over as they end, so that no file is held as a tree.
class EntryReader final : public json::json_sax_t {
 public:
  explicit EntryReader(const std::function<void(JsonEntry&)>& on_entry) : on_entry_(on_entry) {}

  const std::string& damage() const { return damage_; }

  bool null() override { return depth_ == entry_depth_ || put("null"); }
  bool boolean(bool value) override { return put(value ? "1" : "0"); }
  bool number_integer(number_integer_t value) override { return put(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return put(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return put(text); }
  bool string(string_t& value) override { return put(value); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool key(string_t& name) override {
    if (depth_ == entry_depth_) key_ = to_lower(name);
    return true;
  }

  bool start_object(size_t /*size*/) override {
    if (depth_ == 0) entry_depth_ = 1;
    if (depth_ == entry_depth_) put("{...}");
    in_entry_ |= ++depth_ == entry_depth_;
    return true;
  }

  bool end_object() override {
    if (depth_-- != entry_depth_) return true;
    on_entry_(entry_);
    entry_.clear();
    in_entry_ = false;
    ++entries_;
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (depth_ > 0) put("[...]");
    ++depth_;
    return true;
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const json::exception& error) override {
    const std::string_view text = error.what();
    const auto name = entry_.find(entry_.contains("metricname") ? "metricname" : "eventname");
    damage_ = fmt::format("from entry {}{} on, it is not JSON: {:.200}", entries_ + 1,
                          name == entry_.end() ? "" : fmt::format(" ({:.200})", name->second),
                          text.substr(text.find(' ') + 1));
    return false;
  }

 private:
  bool put(std::string_view value) {
    if (in_entry_ && depth_ == entry_depth_) entry_[key_] = trim(value);
    if (!in_entry_ && depth_ < entry_depth_) damage_ = fmt::format("entry {} is not an object", ++entries_);
    return true;
  }

  const std::function<void(JsonEntry&)>& on_entry_;
  size_t depth_ = 0;
  size_t entry_depth_ = 2;
  size_t entries_ = 0;
  bool in_entry_ = false;
  std::string key_;
  JsonEntry entry_;
  std::string damage_;
};

}  // namespace

std::string read_table_file(const std::filesystem::path& file) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(file, error);
  if (error) throw Error("it cannot be read: " + error.message());
  if (size > kMaxTableFileBytes) throw Error(fmt::format("it is over the limit of {} MiB", kMaxTableFileBytes >> 20));
  std::string text(size, '\0');
  if (!std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text)))
    throw errno_error("it cannot be read");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw Error("it is in UTF-16, and must be saved as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

void read_perf_json(const std::filesystem::path& file, const std::function<void(JsonEntry&)>& on_entry) {
  EntryReader reader(on_entry);
  json::sax_parse(read_table_file(file), &reader);
  if (!reader.damage().empty()) throw Error(reader.damage());
}

}  // namespace rackgauge::cpu
