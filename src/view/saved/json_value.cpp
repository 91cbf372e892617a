#include "view/saved/json_value.h"

#include <istream>
#include <streambuf>
#include <string>
#include <utility>
#include <vector>

#include "rgp/progress.h"

namespace rackgauge::saved {
namespace {

// Builds one value, but hands on the elements of its list of records instead of keeping them. The library's own
// callback parser can do that too, but takes quadratic time.
class Builder final : public Json::json_sax_t {
 public:
  explicit Builder(Take take) : take_(std::move(take)) {}

  Json& value() { return value_; }
  Fault fault() const { return fault_; }

  bool null() override { return add(nullptr); }
  bool boolean(bool truth) override { return add(truth); }
  bool number_integer(int64_t number) override { return add(number); }
  bool number_unsigned(uint64_t number) override { return add(number); }
  bool number_float(double number, const std::string& text) override {
    return is_event_time() ? add(text) : add(number);
  }
  bool string(std::string& text) override { return is_skipping() || add(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Json::value_t::object); }
  bool start_array(size_t /*size*/) override { return open(Json::value_t::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    key_ = name;
    return true;
  }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& /*cause*/) override {
    fault_ = Fault::kSyntax;
    return false;
  }

 private:
  static constexpr size_t kRecordDepth = 2;

  bool is_skipping() const { return in_records_ && !take_; }

  bool is_event_time() const {
    return in_records_ && take_ && open_.size() == kRecordDepth + 1 && (key_ == "ts" || key_ == "dur");
  }

  Json* place(Json&& item) {
    if (is_skipping()) return nullptr;
    if (open_.empty()) return &(value_ = std::move(item));
    if (in_records_ && open_.size() == kRecordDepth) return &(record_ = std::move(item));
    Json& parent = *open_.back();
    return parent.is_array() ? &parent.emplace_back(std::move(item)) : &(parent[key_] = std::move(item));
  }

  bool add(Json&& item) {
    place(std::move(item));
    return true;
  }

  bool open(Json::value_t type) {
    if (open_.size() == kDeepest) {
      fault_ = Fault::kTooDeep;
      return false;
    }
    open_.push_back(is_skipping() ? nullptr : place(type));
    if (open_.size() == kRecordDepth && type == Json::value_t::array)
      in_records_ = key_ == "traceEvents" || key_ == "intervals";
    return true;
  }

  bool close() {
    open_.pop_back();
    in_records_ = in_records_ && open_.size() >= kRecordDepth;
    if (open_.size() <= kRecordDepth) stop_if_interrupted();
    if (in_records_ && open_.size() == kRecordDepth && take_) take_(record_);
    return true;
  }

  Take take_;
  Json value_;
  Json record_;
  std::vector<Json*> open_;
  std::string key_;
  bool in_records_ = false;
  Fault fault_ = Fault::kNone;
};

// Shows how far the parser has read.
class TextBuffer final : public std::streambuf {
 public:
  explicit TextBuffer(std::string_view text) {
    char* const start = const_cast<char*>(text.data());
    setg(start, start, start + text.size());
  }
  size_t used() const { return gptr() - eback(); }
  bool wanted_more() const { return wanted_more_; }

 private:
  int_type underflow() override {
    wanted_more_ = true;
    return traits_type::eof();
  }

  bool wanted_more_ = false;
};

}  // namespace

Parsed parse_first_value(std::string_view text, Take take) {
  TextBuffer buffer(text);
  std::istream stream(&buffer);
  Builder builder(std::move(take));
  Json::sax_parse(stream, &builder, Json::input_format_t::json, false);
  // An editor may have added a line end, and a power cut may have left zeros.
  const size_t accepted = buffer.used() - (builder.fault() == Fault::kNone || buffer.wanted_more() ? 0 : 1);
  const bool ran_out = text.find_first_not_of(std::string_view(" \t\r\n\0", 5), accepted) == std::string_view::npos;
  return {std::move(builder.value()), builder.fault(), buffer.used(), ran_out};
}

}  // namespace rackgauge::saved
