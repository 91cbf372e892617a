// The line rate, the threads that reach it, GPU memory, and the node checks.
#include <gmock/gmock.h>

#include "mesh/judge.h"
#include "mesh/node_check.h"
#include "support/scratch_folder.h"
#include "support/simulated_fleet.h"

namespace rackgauge::mesh {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// With an MTU of 9,000, TCP over IPv6 has 8,928 bytes of payload in each 9,038 on the wire.
constexpr double kPayloadOfPorts = 12.5e9 * 8928 / 9038;

// Each thread carries `of_a_thread`, up to what the link of each rail does.
Survey scan_of_rack(std::vector<Node> nodes, float of_a_thread, std::vector<float> of_links,
                    const RailOptions& options = {}) {
  Survey survey{.fleet = Fleet(std::move(nodes), options)};
  const Measure sound = simulated_measure(survey.fleet.size(), {}, 0);
  const auto measure = [&](const Batch& batch, ResultLog& results) {
    sound(batch, results);
    for (size_t index = results.batches.back().first_result; index < results.all.size(); ++index) {
      const uint8_t rail = results.all[index].path.rail;
      results.all[index].bytes_per_s =
          std::min(of_a_thread * static_cast<float>(survey.threads[rail].count), of_links[rail]);
    }
  };
  run_survey({.adds_threads = true}, measure, survey);
  return survey;
}

std::string outcome_and_codes(const Survey& survey) {
  const Judgement judgement = judge(survey);
  std::string text(name_of(kOutcomes, judgement.outcome.value_or(Outcome::kPass)));
  for (const Finding& finding : judgement.findings) text += ' ' + finding.code;
  return text;
}

TEST(MeshLineRate, ThreadsAreDoubledUntilTheLinkIsFull) {
  const Survey survey = scan_of_rack(simulated_nodes(4), 2e9, {12e9});
  EXPECT_EQ(outcome_and_codes(survey), "pass");
  const MeshResult result = simulated_result(survey, {});
  EXPECT_EQ(result.rails.at(0).threads, 8);
  EXPECT_NEAR(result.fleet.at(0).line_rate_share, 12e9 / kPayloadOfPorts, 1e-6);
}

TEST(MeshLineRate, ARackThatMoreThreadsDoNotSpeedUpFailsUnlessItLacksCpus) {
  EXPECT_EQ(outcome_and_codes(scan_of_rack(simulated_nodes(4), 2e9, {1.25e9})), "fail below-line-rate");
  std::vector<Node> nodes = simulated_nodes(4);
  for (Node& node : nodes) node.cpus = 2;
  EXPECT_EQ(outcome_and_codes(scan_of_rack(nodes, 2e9, {4e9})), "inconclusive below-line-rate");
}

TEST(MeshLineRate, AnExpectedRateMustBeReachedToNineTenths) {
  const auto carrying = [](double share) {
    return outcome_and_codes(scan_of_rack(simulated_nodes(4), 20e9, {static_cast<float>(share * kPayloadOfPorts / 4)},
                                          {.expected_bits_per_s = 25e9}));
  };
  EXPECT_EQ(carrying(0.91), "pass");
  EXPECT_EQ(carrying(0.89), "fail below-line-rate");
}

TEST(MeshLineRate, EachNodeMustReachAnExpectedRate) {
  // Rank 2 receives at `share` of the expected rate, and the others at `usual`.
  const auto suspects = [](double usual, double share) {
    Survey survey{.fleet = Fleet(simulated_nodes(6), {.expected_bits_per_s = 100e9})};
    const Measure healthy = simulated_measure(survey.fleet.size(), {}, 0);
    const auto measure = [&](const Batch& batch, ResultLog& results) {
      healthy(batch, results);
      for (size_t index = results.batches.back().first_result; index < results.all.size(); ++index) {
        PathResult& result = results.all[index];
        result.bytes_per_s = static_cast<float>((result.path.to == 2 ? share : usual) * kPayloadOfPorts);
      }
    };
    run_survey({}, measure, survey);
    std::vector<Rank> ranks;
    for (const Suspect& suspect : survey.verdicts.suspects) std::ranges::copy(suspect.ranks, std::back_inserter(ranks));
    return ranks;
  };
  EXPECT_THAT(suspects(1, 0.89), ElementsAre(2));
  EXPECT_THAT(suspects(1, 0.91), ElementsAre());
  EXPECT_THAT(suspects(0.91, 0.89), ElementsAre());
  EXPECT_THAT(suspects(0.91, 0.85), ElementsAre(2));
}

TEST(MeshLineRate, ARailThatIsSlowerThanItsLikeFails) {
  EXPECT_EQ(outcome_and_codes(scan_of_rack(simulated_nodes(4, 2), 20e9, {12e9, 8e9})), "fail slow-rail");
  EXPECT_EQ(outcome_and_codes(scan_of_rack(simulated_nodes(4, 2), 20e9, {12e9, 11e9})), "pass");
}

TEST(MeshGpuMemory, EachAdapterGetsItsNearestGpuAndTwoOnOneSwitchDoNotShareOne) {
  const ScratchFolder folder;
  // Returns the function's folder, below the root port of that bus.
  const auto add_function = [&](const char* bus, const std::string& address) {
    const std::string below = fmt::format("devices/pci0000:{0}/0000:{0}:01.0/0000:{0}:02.0/0000:{0}:{1}.0/{2}", bus,
                                          address.substr(5, 2), address);
    const std::filesystem::path function = std::filesystem::path(folder.write(below + "/numa_node", "0")).parent_path();
    std::filesystem::create_directories(folder.path() / "bus/pci/devices");
    std::filesystem::create_directory_symlink(function, folder.path() / "bus/pci/devices" / address);
    return function;
  };
  std::vector<Port> ports;
  for (const auto& [bus, address] : {std::pair("20", "0000:14:00.0"), {"10", "0000:15:00.0"}, {"10", "0000:16:00.0"}}) {
    ports.push_back({.device = fmt::format("mlx5_{}", ports.size()), .number = 1});
    const std::filesystem::path adapter = folder.path() / "class/infiniband" / ports.back().device;
    std::filesystem::create_directories(adapter);
    std::filesystem::create_directory_symlink(add_function(bus, address), adapter / "device");
  }
  std::vector<memory::Gpu> gpus;
  for (const auto& [bus, address] : {std::pair("10", "0000:11:00.0"), {"10", "0000:12:00.0"}, {"20", "0000:13:00.0"}}) {
    add_function(bus, address);
    gpus.push_back({.pci = address});
  }
  const std::map<std::string, std::string> chosen = nearest_gpus({.sysfs = folder.path()}, ports, gpus);
  EXPECT_EQ(chosen.at("mlx5_0:1"), "cuda:0000:13:00.0");
  EXPECT_EQ(chosen.at("mlx5_1:1"), "cuda:0000:11:00.0");
  EXPECT_EQ(chosen.at("mlx5_2:1"), "cuda:0000:12:00.0");
}

// Each node has the adapter mlx5_0 behind eth0, and rank 2's has that many lanes and those findings.
Survey scan_of_checked(unsigned lanes, const std::vector<Finding>& findings, std::vector<Planted> faults) {
  std::vector<Node> nodes = simulated_nodes(6);
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    NodeResult check;
    check.inventory.adapters = {
        {.name = "mlx5_0", .link = {32, rank == 2 ? lanes : 16}, .ports = {{.interface = "eth0"}}}};
    if (rank == 2) check.findings = findings;
    check.outcome = check.findings.empty() ? Outcome::kPass : Outcome::kFail;
    nodes[rank].check = digest_of(check);
  }
  Survey survey{.fleet = Fleet(nodes, {})};
  run_survey({}, simulated_measure(nodes.size(), std::move(faults), 0), survey);
  return survey;
}

TEST(MeshNodeCheck, ASuspectCitesTheFindingOfItsOwnAdapterAndIsNotToBeReplaced) {
  const Survey survey = scan_of_checked(8,
                                        {{"xid", Severity::kError, "a GPU fell off", "reset it", {"0000:19:00.0"}},
                                         {"pcie-link", Severity::kError, "x8 of x16", "reseat it", {"mlx5_0"}}},
                                        {{{2}, slowed_to(0.5)}});
  EXPECT_THAT(verdict_line(survey, judge(survey)),
              testing::AllOf(testing::StartsWith("check node2 "), HasSubstr("x8 of x16")));
  EXPECT_THAT(judge(survey).find("xid")->subjects, ElementsAre("node2", "0000:19:00.0"));
}

TEST(MeshNodeCheck, ALesserSlotIsListedAndCitedButFailsNothingByItself) {
  const Survey sound = scan_of_checked(8, {}, {});
  EXPECT_EQ(outcome_and_codes(sound), "pass");
  EXPECT_THAT(sound.fleet.differences(),
              ElementsAre(testing::FieldsAre("pcie_link", "eth0", "Gen5 x8", "Gen5 x16", ElementsAre(2), testing::_)));
  EXPECT_THAT(scan_of_checked(8, {}, {{{2}, slowed_to(0.5)}}).verdicts.suspects.at(0).reason, HasSubstr("Gen5 x8"));
}

TEST(MeshNodeCheck, ANodeThatFailsItsCheckFailsTheRackAndIsDrainedThoughItsPathsAreSound) {
  const Survey survey = scan_of_checked(16, {{"xid", Severity::kError, "a GPU fell off", "reset it", {}}}, {});
  EXPECT_EQ(outcome_and_codes(survey), "fail xid");
  EXPECT_THAT(hosts_to_drain(survey), ElementsAre("node2"));
}

}  // namespace
}  // namespace rackgauge::mesh
