// perf's MetricExpr language.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge::cpu {

struct Node {
  enum class Op : uint8_t {
    kNumber,  // From here to kCpuIs there are no operands.
    kName,
    kLiteral,
    kSourceCount,
    kHasEvent,
    kCpuIs,
    kNegate,
    kOr,
    kXor,
    kAnd,
    kLess,
    kGreater,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kRemainder,
    kMin,
    kMax,
    kRatioOrZero,
    kIf,  // Its operands are the value, the condition and the other value.
  };

  size_t operand_count() const;
  // For a node that has operands.
  double apply(const std::array<double, 3>& values) const;

  Op op = Op::kNumber;
  std::array<uint32_t, 3> operands{};  // Earlier nodes.
  double number = 0;
  std::string name;  // With its escapes undone, and / for @.
};

// Operands come before their operator and the result is last, so that nothing has to recurse over it.
using Expression = std::vector<Node>;

inline constexpr unsigned kMaxNesting = 200;
inline constexpr size_t kMaxFormulaBytes = 1 << 20;

// Throws an Error that says where it is malformed.
Expression parse_expression(std::string_view text);

}  // namespace rackgauge::cpu
