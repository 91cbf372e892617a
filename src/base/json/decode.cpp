// nlohmann's SAX parser fills the structs directly, so no tree of the document is ever held.
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/json/codec.h"
#include "base/safe_text.h"
#include "base/wait.h"

namespace rackgauge {
namespace {

using Fault = JsonError::Fault;
using Shape = JsonType::Shape;
using Token = JsonValue::Type;

// An iterator whose copies share one position, so that we know how far the parser has read.
struct SharedCursor {
  // NOLINTBEGIN(readability-identifier-naming)
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;
  // NOLINTEND(readability-identifier-naming)

  const char& operator*() const { return **at; }
  SharedCursor& operator++() { return ++*at, *this; }
  bool operator==(const SharedCursor& other) const { return *at == *other.at; }

  const char** at;
};

// Where a value goes. Without a type it is passed over.
struct Slot {
  const JsonType* type = nullptr;
  void* value = nullptr;
  bool in_seconds = false;
};

Token token_of(const JsonType& type) {
  constexpr std::array kTokens = {Token::kBoolean, Token::kNumber, Token::kNumber, Token::kString, Token::kNull,
                                  Token::kArray,   Token::kObject, Token::kNull,   Token::kObject, Token::kNull};
  return kTokens.at(static_cast<size_t>(type.shape));
}

bool has_key(const JsonType& type, std::string_view key) {
  return std::ranges::count(type.fields, key, &JsonField::key) > 0;
}

Slot slot_of_key(const JsonType& type, void* object, std::string_view key) {
  if (type.shape == Shape::kDictionary) return {type.item_types.front(), type.add(object, key, 0)};
  const auto member = [&](const JsonField& field) { return static_cast<char*>(object) + field.offset; };
  for (const JsonField& field : type.fields) {
    if (field.key == key && !field.style.flattened) return {field.type, member(field), field.style.in_seconds};
  }
  for (const JsonField& field : type.fields) {
    if (!field.style.flattened) continue;
    if (field.type->shape == Shape::kDictionary) return slot_of_key(*field.type, member(field), key);
    if (const JsonType& inner = *field.type->item_types.front(); has_key(inner, key))
      return slot_of_key(inner, field.type->add(member(field), {}, 0), key);
  }
  return {};
}

class Decoder {
 public:
  Decoder(std::string_view text, Slot root, const TextKeeper& keeper, bool from_peer)
      : text_(text), at_(text.data()), root_(root), keeper_(keeper), from_peer_(from_peer) {}

  // Reads one value, and returns its length.
  size_t read() {
    const char* end = text_.data() + text_.size();
    nlohmann::json::sax_parse(SharedCursor{&at_}, SharedCursor{&end}, this, nlohmann::json::input_format_t::json,
                              false);
    return offset();
  }

  // The text is an array, and each of its items goes to the root slot in turn.
  void read_rows(const std::string& path, const std::function<void()>& parsed) {
    rows_path_ = path;
    row_parsed_ = &parsed;
    read();
  }

  bool null() {
    const Slot slot = next_slot();
    if (slot.type != nullptr && slot.type->shape == Shape::kOptional) slot.type->clear(slot.value);
    if (slot.type != nullptr && slot.type->shape == Shape::kDouble) *static_cast<double*>(slot.value) = std::nan("");
    return value_ended();
  }

  bool boolean(bool truth) {
    const Slot slot = slot_for(Token::kBoolean, [&] { return truth ? "true" : "false"; });
    if (slot.type != nullptr) *static_cast<bool*>(slot.value) = truth;
    return value_ended();
  }

  bool number_unsigned(uint64_t whole) { return integer(whole); }
  bool number_integer(int64_t whole) { return integer(whole); }

  bool number_float(double number, const std::string& spelling) {
    const Slot slot = slot_for(Token::kNumber, [&] { return spelling; });
    if (from_peer_ && slot.type != nullptr && slot.type->shape == Shape::kInteger && !slot.in_seconds)
      refuse("is not a whole number");
    if (slot.type != nullptr) store_number(slot, number);
    return value_ended();
  }

  bool string(std::string& text) {
    if (from_peer_) text = terminal_text(text);
    if (is_unknown_open_ended(text)) return true;
    const Slot slot = slot_for(Token::kString, [&] { return text; });
    if (slot.type != nullptr && slot.type->load == nullptr) {
      *static_cast<std::string*>(slot.value) = text;
    } else if (slot.type != nullptr) {
      try {
        slot.type->load(slot.value, text);
      } catch (const Error& error) {
        refuse(fmt::format("cannot be read: {:.200}", terminal_text(error.what())));
      }
    }
    return value_ended();
  }

  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(size_t /*size*/) { return open(Token::kObject); }
  bool start_array(size_t /*size*/) { return open(Token::kArray); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    open_.back().key = from_peer_ ? terminal_text(name) : name;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/, const nlohmann::json::exception& /*cause*/) const {
    // An editor may have added a line end to a file that was cut short, and a power cut may have left zeros.
    if (text_.find_first_not_of(std::string_view(" \t\r\n\0", 5), position - 1) == std::string_view::npos)
      throw JsonError("the JSON is cut short", Fault::kCutShort, offset());
    throw JsonError("it is not valid JSON", Fault::kSyntax, offset());
  }

 private:
  struct OpenValue {
    Slot slot;
    Token token;
    size_t start;
    Slot deferred;  // Rows whose text is being passed over.
    std::string key;
    size_t items = 0;
  };

  size_t offset() const { return at_ - text_.data(); }
  bool is_between_rows() const { return row_parsed_ != nullptr && open_.size() == 1; }

  std::string path() const {
    std::string path = rows_path_;
    for (const OpenValue& open : open_) {
      path += open.token == Token::kArray ? fmt::format("[{}]", open.items - 1)
                                          : fmt::format("{}{:.80}", path.empty() ? "" : ".", terminal_text(open.key));
    }
    return path.empty() ? "the value" : path;
  }

  [[noreturn]] void refuse(std::string_view what) const {
    throw JsonError(fmt::format("{} {}", path(), what), Fault::kWrongType, offset());
  }

  // Whether `word` is for an open_ended() field, or an item of one, whose enum lacks it.
  bool is_unknown_open_ended(std::string_view word) const {
    if (open_.empty()) return false;
    const bool in_list = open_.back().token == Token::kArray && open_.size() > 1;
    const OpenValue& object = open_[open_.size() - (in_list ? 2 : 1)];
    if (object.slot.type == nullptr) return false;
    for (const JsonField& field : object.slot.type->fields) {
      if (!field.style.open_ended || field.key != object.key || in_list != (field.type->shape == Shape::kList))
        continue;
      return std::ranges::count((in_list ? field.type->item_types.front() : field.type)->words, word) == 0;
    }
    return false;
  }

  Slot next_slot() {
    if (open_.empty()) return row_parsed_ != nullptr ? Slot() : root_;
    OpenValue& parent = open_.back();
    ++parent.items;
    if (is_between_rows()) return root_;
    const auto [type, value, in_seconds] = parent.slot;
    if (type == nullptr) return {};
    if (type->shape == Shape::kAny)
      return {type, &static_cast<JsonValue*>(value)->items.emplace_back(JsonValue{.key = parent.key})};
    if (type->shape == Shape::kList) return {type->item_types.front(), type->add(value, {}, 0), in_seconds};
    return slot_of_key(*type, value, parent.key);
  }

  // The slot for the next value, inside any optional or variant. A scalar JsonValue is filled in here, and then needs
  // no slot.
  Slot slot_for(Token token, const auto& spelling) {
    Slot slot = next_slot();
    while (slot.type != nullptr && (slot.type->shape == Shape::kOptional || slot.type->shape == Shape::kVariant)) {
      const std::vector<const JsonType*>& choices = slot.type->item_types;
      size_t choice = 0;
      while (choice + 1 < choices.size() && token_of(*choices[choice]) != token) ++choice;
      slot = {choices[choice], slot.type->add(slot.value, {}, choice), slot.in_seconds};
    }
    if (slot.type == nullptr) return slot;
    if (slot.type->shape == Shape::kAny) {
      JsonValue& any = *static_cast<JsonValue*>(slot.value);
      any = {token, std::move(any.key), spelling(), {}, offset()};
      return token < Token::kArray ? Slot() : slot;
    }
    constexpr std::array kNames = {"null", "true or false", "a number", "a string", "an array", "an object"};
    if (token_of(*slot.type) != token) {
      refuse(fmt::format("is {}, not {}", kNames.at(static_cast<size_t>(token)),
                         kNames.at(static_cast<size_t>(token_of(*slot.type)))));
    }
    return slot;
  }

  bool integer(auto whole) {
    const Slot slot = slot_for(Token::kNumber, [&] { return std::to_string(whole); });
    if (slot.type != nullptr && (slot.type->shape == Shape::kDouble || slot.in_seconds)) {
      store_number(slot, static_cast<double>(whole));
    } else if (slot.type != nullptr) {
      store_whole(slot, whole);
    }
    return value_ended();
  }

  void store_whole(const Slot& slot, auto whole) const {
    const uint64_t largest = largest_integer(*slot.type);
    const int64_t smallest = slot.type->is_signed ? -static_cast<int64_t>(largest) - 1 : 0;
    if (std::cmp_less(whole, smallest) || std::cmp_greater(whole, largest))
      refuse(fmt::format("is not within {} to {}", smallest, largest));
    store_integer(*slot.type, slot.value, static_cast<uint64_t>(whole));
  }

  // An integer may come with an exponent or a fraction, as from a program that saved the file again.
  void store_number(const Slot& slot, double number) const {
    if (slot.type->shape == Shape::kDouble) return void(*static_cast<double*>(slot.value) = number);
    const double whole = std::round(slot.in_seconds ? number * kSecond : number);
    if (whole < -0x1p63 || whole >= 0x1p64) refuse("is out of range");
    whole < 0 ? store_whole(slot, static_cast<int64_t>(whole)) : store_whole(slot, static_cast<uint64_t>(whole));
  }

  bool open(Token token) {
    if (open_.size() == kDeepestJson)
      throw JsonError(fmt::format("it is nested more than {} deep", kDeepestJson), Fault::kTooDeep, offset());
    const Slot slot = slot_for(token, [] { return ""; });
    if (slot.type != nullptr && slot.type->clear != nullptr) slot.type->clear(slot.value);
    const bool defer = keeper_ && row_parsed_ == nullptr && slot.type != nullptr && slot.type->defer != nullptr;
    open_.push_back({defer ? Slot() : slot, token, offset() - 1, defer ? slot : Slot()});
    return true;
  }

  bool close() {
    const Slot rows = open_.back().deferred;
    const size_t start = open_.back().start;
    open_.pop_back();
    if (rows.type != nullptr) {
      rows.type->defer(rows.value, [text = text_.substr(start, offset() - start), type = rows.type->item_types.front(),
                                    keeper = keeper_, from_peer = from_peer_,
                                    path = path()](void* row, const std::function<void()>& parsed) {
        keeper([&] { Decoder(text, {type, row}, keeper, from_peer).read_rows(path, parsed); });
      });
    }
    if (keeper_ && !from_peer_) stop_if_interrupted();
    return value_ended();
  }

  bool value_ended() const {
    if (is_between_rows()) (*row_parsed_)();
    return true;
  }

  std::string_view text_;
  const char* at_;
  Slot root_;
  const TextKeeper& keeper_;
  bool from_peer_;
  std::vector<OpenValue> open_;
  std::string rows_path_;
  const std::function<void()>* row_parsed_ = nullptr;
};

void refuse_more_after(size_t length, std::string_view text) {
  // The parser has to read one byte beyond a bare number.
  const size_t first = text.find_first_not_of(" \t\r\n");
  const auto is_digit = [&](size_t at) { return text[at] >= '0' && text[at] <= '9'; };
  if ((text[first] == '-' || is_digit(first)) && !is_digit(length - 1)) --length;
  if (const size_t more = text.find_first_not_of(" \t\r\n", length); more != std::string_view::npos)
    throw JsonError("more follows the JSON", Fault::kSyntax, more + 1);
}

}  // namespace

size_t read_json_prefix(std::string_view text, const JsonType& type, void* value, const TextKeeper& keeper) {
  return Decoder(text, {&type, value}, keeper, false).read();
}

void read_json(std::string_view text, const JsonType& type, void* value) {
  refuse_more_after(read_json_prefix(text, type, value), text);
}

void read_peer_json(std::string_view text, const JsonType& type, void* value) {
  const TextKeeper caller_keeps_text = [](const std::function<void()>& read) { read(); };
  refuse_more_after(Decoder(text, {&type, value}, caller_keeps_text, true).read(), text);
}

}  // namespace rackgauge
