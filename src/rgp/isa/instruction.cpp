#include "rgp/isa/instruction.h"

#include "base/text.h"

namespace rackgauge::rgp {
namespace {

struct Family {
  std::string_view prefixes;  // Of mnemonics, with commas between.
  Role role;
  Issued unit;
  uint16_t others = 0;  // Further kinds of token that it may leave.
};

// What these leave differs between generations, and even from AMD's decoder: gfx12's s_prefetch gives an immediate.
constexpr uint16_t kAnyScalar = mask_of(Issued::kScalar, Issued::kScalarMemory, Issued::kImmediate, Issued::kMessage);

// The first row that matches counts.
constexpr auto kFamilies = std::to_array<Family>({
    {"v_", Role::kPlain, Issued::kVector},
    {"s_delay_alu,s_wait_alu,s_wait_dep,s_set_vgpr,buffer_nop,exp", Role::kSilent, Issued::kNothing},
    {"s_endpgm", Role::kEnd, Issued::kMessage, mask_of(Issued::kImmediate)},
    {"s_barrier_wait", Role::kMayBeSilent, Issued::kBarrier, mask_of(Issued::kImmediate)},
    {"s_barrier_", Role::kPlain, Issued::kMessage, kAnyScalar | mask_of(Issued::kBarrier)},
    {"s_barrier", Role::kBarrier, Issued::kBarrier, mask_of(Issued::kImmediate, Issued::kMessage)},
    // gfx12 calls it s_wait_alu, and leaves no token. No real trace shows whether earlier generations do.
    {"s_waitcnt_depctr", Role::kMayBeSilent, Issued::kImmediate},
    {"s_wait", Role::kWait, Issued::kImmediate},
    {"s_cbranch_i_fork,s_cbranch_g_fork,s_cbranch_join", Role::kUndecoded, Issued::kNothing},
    {"s_branch,s_cbranch", Role::kBranch, Issued::kBranchTaken, mask_of(Issued::kBranchNotTaken)},
    {"s_subvector_loop", Role::kBranch, Issued::kScalar, mask_of(Issued::kBranchTaken, Issued::kBranchNotTaken)},
    {"s_call", Role::kBranch, Issued::kJump, mask_of(Issued::kBranchTaken)},
    {"s_setpc,s_swappc,s_set_pc,s_swap_pc,s_rfe", Role::kJump, Issued::kJump},
    {"s_load,s_store,s_buffer,s_atomic,s_scratch", Role::kAccess, Issued::kScalarMemory},
    {"s_memtime,s_memrealtime,s_dcache,s_gl1_inv,s_atc,s_prefetch", Role::kPlain, Issued::kScalarMemory, kAnyScalar},
    {"s_nop,s_clause", Role::kPlain, Issued::kImmediate},
    {"s_sendmsg,s_sleep,s_wakeup,s_setprio,s_set_inst,s_inst_prefetch,s_setkill,s_version,s_trap,s_icache,s_incperf,"
     "s_decperf,s_sethalt,s_setvskip,s_ttrace,s_set_gpr_idx,s_round_mode,s_denorm_mode,s_setreg,s_getreg,s_get_barrier,"
     "s_get_waveid,s_alloc_vgpr",
     Role::kPlain, Issued::kImmediate, kAnyScalar},
    {"s_code_end", Role::kBeyond, Issued::kNothing},
    {"s_", Role::kPlain, Issued::kScalar},
    {"ds_,lds_", Role::kAccess, Issued::kLds},
    {"global_,buffer_,tbuffer_,scratch_,image_,flat_", Role::kAccess, Issued::kVectorMemory},
});

const Family* family_of(std::string_view mnemonic) {
  static const auto kByPrefix = [] {
    std::vector<std::pair<std::string_view, const Family*>> rows;
    for (const Family& family : kFamilies) {
      for (const std::string_view prefix : split(family.prefixes, ',')) rows.emplace_back(prefix, &family);
    }
    return rows;
  }();
  const auto found = std::ranges::find_if(kByPrefix, [&](const auto& row) { return mnemonic.starts_with(row.first); });
  return found == kByPrefix.end() ? nullptr : found->second;
}

bool has_part(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// The counter that counts this queue's accesses.
Counter shared_counter(Counter counter, Generation generation) {
  if (generation == Generation::kGfx12) return counter;
  if (counter == kLdsCounter || counter == kScalarCounter) return kLdsCounter;
  return counter == kStoreCounter && generation != Generation::kGfx9 ? kStoreCounter : kLoadCounter;
}

Counter vector_queue(std::string_view mnemonic, std::string_view operands) {
  if (mnemonic.starts_with("image_bvh")) return kBvhCounter;
  if (mnemonic.starts_with("image_sample") || mnemonic.starts_with("image_gather")) return kSampleCounter;
  const bool returns = has_part(operands, " glc") || has_part(operands, "_RETURN");
  const bool stores =
      has_part(mnemonic, "_store") || has_part(mnemonic, "_wb") || (has_part(mnemonic, "_atomic") && !returns);
  return stores ? kStoreCounter : kLoadCounter;
}

uint8_t counters_of_access(std::string_view mnemonic, std::string_view operands, Issued unit, Generation generation) {
  const auto flag = [&](Counter counter) { return 1U << shared_counter(counter, generation); };
  if (unit != Issued::kVectorMemory) return flag(unit == Issued::kLds ? kLdsCounter : kScalarCounter);
  // A flat address may be one of LDS.
  return flag(vector_queue(mnemonic, operands)) | (mnemonic.starts_with("flat_") ? flag(kLdsCounter) : 0);
}

void read_thresholds(Behaviour& wait, std::string_view mnemonic, std::string_view operands) {
  static constexpr auto kNames = std::to_array<Named<Counter>>({{"vmcnt", kLoadCounter},
                                                                {"vscnt", kStoreCounter},
                                                                {"lgkmcnt", kLdsCounter},
                                                                {"loadcnt", kLoadCounter},
                                                                {"storecnt", kStoreCounter},
                                                                {"dscnt", kLdsCounter},
                                                                {"kmcnt", kScalarCounter},
                                                                {"samplecnt", kSampleCounter},
                                                                {"bvhcnt", kBvhCounter}});
  const auto number_at = [](std::string_view text, int base) {
    unsigned number = 0;
    std::from_chars(text.begin(), text.end(), number, base);
    return number;
  };
  for (const auto& [name, counter] : kNames) {
    unsigned threshold = 0;
    if (const size_t at = operands.find(fmt::format(" {}(", name)); at != std::string_view::npos) {
      threshold = number_at(slice(operands, at + name.size() + 2), 10);  // As in " vmcnt(2)".
    } else if (const size_t hex = operands.rfind("0x");
               has_part(mnemonic, fmt::format("_{}", name)) && hex != std::string_view::npos) {
      // A wait for two counters, such as s_wait_loadcnt_dscnt, has the first one's in its high byte.
      threshold = number_at(operands.substr(hex + 2), 16) >> (mnemonic.ends_with(name) ? 0 : 8);
    } else {
      continue;
    }
    wait.counters |= 1U << counter;
    wait.thresholds[counter] = bits(threshold, 5, 0);
  }
}

}  // namespace

Behaviour behaviour_of(std::string_view text, Generation generation) {
  const std::string_view mnemonic = text.substr(0, text.find(' '));
  const std::string_view operands = text.substr(mnemonic.size());
  const Family* const family = family_of(mnemonic);
  if (family == nullptr) return {};
  Behaviour behaviour{.role = family->role, .unit = family->unit};
  if (family->unit != Issued::kNothing) behaviour.accepts = mask_of(family->unit) | family->others;
  // RDNA passes over a vector instruction that has no lane to work on, and reports an immediate.
  const bool has_lanes =
      family->unit == Issued::kVector || family->unit == Issued::kVectorMemory || family->unit == Issued::kLds;
  if (has_lanes && generation != Generation::kGfx9) behaviour.accepts |= mask_of(Issued::kImmediate);
  if (family->role == Role::kAccess)
    behaviour.counters = counters_of_access(mnemonic, operands, family->unit, generation);
  if (family->role == Role::kWait) read_thresholds(behaviour, mnemonic, operands);
  return behaviour;
}

}  // namespace rackgauge::rgp
