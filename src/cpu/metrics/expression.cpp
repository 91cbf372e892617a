#include "cpu/metrics/expression.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/names.h"

namespace rackgauge::cpu {
namespace {

using Op = Node::Op;

struct Operator {
  char symbol;
  int level;  // A higher one binds tighter.
  Op op;
};

constexpr auto kOperators = std::to_array<Operator>({{'|', 1, Op::kOr},
                                                     {'^', 2, Op::kXor},
                                                     {'&', 3, Op::kAnd},
                                                     {'<', 4, Op::kLess},
                                                     {'>', 4, Op::kGreater},
                                                     {'+', 5, Op::kAdd},
                                                     {'-', 5, Op::kSubtract},
                                                     {'*', 6, Op::kMultiply},
                                                     {'/', 6, Op::kDivide},
                                                     {'%', 6, Op::kRemainder}});

constexpr auto kFunctions = std::to_array<Named<Op>>({{"min", Op::kMin},
                                                      {"max", Op::kMax},
                                                      {"d_ratio", Op::kRatioOrZero},
                                                      {"source_count", Op::kSourceCount},
                                                      {"has_event", Op::kHasEvent},
                                                      {"strcmp_cpuid_str", Op::kCpuIs}});

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("_.:@?").find(letter) != std::string_view::npos;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : whole_(text), rest_(text) {}

  Expression parse() {
    conditional();
    if (peek() != '\0' || !rest_.empty()) fail("an operator");
    return std::move(nodes_);
  }

 private:
  uint32_t conditional() {
    const uint32_t value = binary(1);
    if (!take_word("if")) return value;
    const uint32_t condition = binary(1);
    if (!take_word("else")) fail("'else'");
    return add({Op::kIf, {value, condition, nested(&Parser::conditional)}});
  }

  uint32_t binary(int lowest_level) {
    uint32_t left = operand();
    while (true) {
      const auto* found = std::ranges::find(kOperators, peek(), &Operator::symbol);
      if (found == kOperators.end() || found->level < lowest_level) return left;
      rest_.remove_prefix(1);
      left = add({found->op, {left, binary(found->level + 1)}});
    }
  }

  uint32_t operand() {
    if (take('-')) return add({Op::kNegate, {nested(&Parser::operand)}});
    if (take('(')) {
      const uint32_t inner = nested(&Parser::conditional);
      expect(')');
      return inner;
    }
    if (take('#')) return add({.op = Op::kLiteral, .name = '#' + to_lower(name())});

    // Text that can be read as a number or as a name is the longer match, so 0x41 and 4k_pages are names.
    double number = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    const bool numeric = std::isdigit(static_cast<unsigned char>(peek())) != 0 || peek() == '.';
    if (numeric && error != std::errc::invalid_argument && (end == rest_.end() || !is_name_letter(*end))) {
      if (error != std::errc()) fail("a smaller number");
      rest_.remove_prefix(end - rest_.begin());
      return add({.number = number});
    }
    const std::string word = name();
    if (word == "NaN") return add({.number = NAN});
    const auto* function = std::ranges::find(kFunctions, word, &Named<Op>::name);
    return function == kFunctions.end() ? add({.op = Op::kName, .name = word}) : call(function->value);
  }

  uint32_t call(Op op) {
    Node node{op};
    expect('(');
    if (node.operand_count() == 0) {
      node.name = name();
    } else {
      node.operands[0] = nested(&Parser::conditional);
      expect(',');
      node.operands[1] = nested(&Parser::conditional);
    }
    expect(')');
    return add(std::move(node));
  }

  std::string name() {
    std::string word;
    bool in_terms = false;
    for (peek(); !rest_.empty(); rest_.remove_prefix(1)) {
      const char letter = rest_.front();
      if (letter == '\\' && rest_.size() > 1) {
        rest_.remove_prefix(1);
        word += rest_.front();
      } else if (is_name_letter(letter) || (in_terms && (letter == '=' || letter == '-' || letter == ','))) {
        if (letter == '@') in_terms = !in_terms;
        word += letter == '@' ? '/' : letter == '?' ? '0' : letter;
      } else {
        break;
      }
    }
    if (word.empty() || word == "if" || word == "else") fail("a name or a number");
    return word;
  }

  uint32_t nested(uint32_t (Parser::*part)()) {
    if (++depth_ > kMaxNesting)
      throw Error(fmt::format("the formula is nested too deeply, over {} levels", kMaxNesting));
    const uint32_t node = (this->*part)();
    --depth_;
    return node;
  }

  char peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty() ? '\0' : rest_.front();
  }

  bool take(char symbol) {
    const bool there = peek() == symbol;
    if (there) rest_.remove_prefix(1);
    return there;
  }

  bool take_word(std::string_view word) {
    const bool there = peek() != '\0' && rest_.starts_with(word) &&
                       (rest_.size() == word.size() || !is_name_letter(rest_[word.size()]));
    if (there) rest_.remove_prefix(word.size());
    return there;
  }

  void expect(char symbol) {
    if (!take(symbol)) fail(fmt::format("'{}'", symbol));
  }

  uint32_t add(Node node) {
    nodes_.push_back(std::move(node));
    return nodes_.size() - 1;
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw Error(fmt::format("the formula needs {} at column {}, {}", expected, whole_.size() - rest_.size() + 1,
                            rest_.empty() ? "where it ends" : fmt::format("before '{:.20}'", rest_)));
  }

  std::string_view whole_;
  std::string_view rest_;
  unsigned depth_ = 0;
  Expression nodes_;
};

}  // namespace

size_t Node::operand_count() const {
  if (op < Op::kNegate) return 0;
  return op == Op::kNegate ? 1 : op == Op::kIf ? 3 : 2;
}

double Node::apply(const std::array<double, 3>& values) const {
  const auto [a, b, c] = values;
  const auto truth = [](bool holds) { return holds ? 1.0 : 0.0; };
  switch (op) {
    case Op::kNegate:
      return -a;
    case Op::kOr:
      return truth(a != 0 || b != 0);
    case Op::kXor:
      return truth((a != 0) != (b != 0));
    case Op::kAnd:
      return truth(a != 0 && b != 0);
    case Op::kLess:
      return truth(a < b);
    case Op::kGreater:
      return truth(a > b);
    case Op::kAdd:
      return a + b;
    case Op::kSubtract:
      return a - b;
    case Op::kMultiply:
      return a * b;
    case Op::kDivide:
      return b == 0 ? NAN : a / b;
    case Op::kRemainder:
      return std::fmod(std::trunc(a), std::trunc(b));
    case Op::kMin:
      return a < b ? a : b;
    case Op::kMax:
      return a > b ? a : b;
    case Op::kRatioOrZero:
      return b == 0 ? 0 : a / b;
    case Op::kIf:
      return b != 0 ? a : c;
    default:
      return number;
  }
}

Expression parse_expression(std::string_view text) {
  if (text.size() > kMaxFormulaBytes) throw Error("the formula is over the limit of 1 MiB");
  return Parser(text).parse();
}

}  // namespace rackgauge::cpu
