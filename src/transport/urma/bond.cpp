#include "transport/urma/bond.h"

#include "transport/urma/device.h"

namespace rackgauge::urma {
namespace {

constexpr auto kBondModes = std::to_array<Named<BondMode>>({{"standalone", BondMode::kStandalone},
                                                            {"active_backup", BondMode::kActiveBackup},
                                                            {"balance", BondMode::kBalance}});
constexpr auto kBondLevels =
    std::to_array<Named<BondLevel>>({{"iodie", BondLevel::kIoDie}, {"port", BondLevel::kPort}});

}  // namespace

bool suits_a_bond(const TransportOptions& options) {
  return !options.has("tp-aware") && !options.has("uboe") && chosen_mode(options) != Mode::kUm &&
         options.number("eid-index").value_or(0) == 0;
}

Bonding choose_bonding(const TransportOptions& options, bool before_2606) {
  const BondMode mode = find_named(kBondModes, options.text("bond-mode", "standalone")).value;
  const bool allows_port = !before_2606 || (chosen_mode(options) == Mode::kRc && mode == BondMode::kStandalone);
  const char* usual_level = options.has("ctp") || !allows_port ? "iodie" : "port";
  const BondLevel level = find_named(kBondLevels, options.text("bond-level", usual_level)).value;
  if (level == BondLevel::kPort && !allows_port) {
    throw Error(spell_flags("this UMDK bonds by port only with --link-mode rc and --bond-mode standalone"),
                spell_flags("leave out --bond-level, or use UMDK 26.06"));
  }
  return {mode, level};
}

std::string describe_bonding(const Bonding& bonding) {
  return fmt::format("{} by {}", kBondModes[static_cast<size_t>(bonding.mode)].name,
                     kBondLevels[static_cast<size_t>(bonding.level)].name);
}

// Before 26.06 the mode was an option of the context, and the level a flag of each jetty.
void set_bonding(const Library& urma, Context* context, const Bonding& bonding) {
  Control in{reinterpret_cast<uintptr_t>(&bonding), sizeof bonding, Control::kSetBonding};
  Control out{};
  if (!urma.is_before_2606()) {
    check(urma.user_ctl(context, &in, &out), "cannot set the bonding mode");
  } else if (bonding.mode != BondMode::kStandalone) {
    check(urma.set_context_opt(context, 0, &bonding.mode, sizeof bonding.mode), "cannot set the bonding mode");
  }
}

// Only a queue can be asked, and the real ones are sized by the answer, so a small one is made for the question.
uint32_t count_active_ports(const Library& urma, Context* context, Mode mode) {
  CompletionQueueOptions completion_options{.depth = 1};
  const Owned<CompletionQueue> completions = own("cannot create a completion queue", urma.delete_jfc,
                                                 [&] { return urma.create_jfc(context, &completion_options); });
  ReceiveQueueOptions options{
      .depth = 1, .mode = mode, .max_sge = 1, .rnr_timer = kUsualRnrTimer, .completions = completions.get()};
  const Owned<ReceiveQueue> queue =
      own("cannot create a receive queue", urma.delete_jfr, [&] { return urma.create_jfr(context, &options); });

  const BondPortQuery query{queue.get()};
  BondPorts ports{};
  Control in{reinterpret_cast<uintptr_t>(&query), sizeof query, Control::kQueryPorts};
  Control out{reinterpret_cast<uintptr_t>(&ports), sizeof ports};
  check(urma.user_ctl(context, &in, &out), "cannot ask the bond for its ports");
  if (ports.active_count == 0) {
    throw Error("the bond has no active port", "see 'urma_admin show topo'", ErrorCode::kUnreachable);
  }
  return ports.active_count;
}

}  // namespace rackgauge::urma
