#include "transport/options.h"

#include <gmock/gmock.h>

#include "transport/registry.h"

namespace rackgauge {
namespace {

using testing::ElementsAre;
using testing::Pair;

TransportOptions given(std::initializer_list<std::pair<const char*, const char*>> values) {
  TransportOptions options;
  for (const auto& [name, value] : values) options.set(name, value);
  return options;
}

TEST(TransportOptions, EachRowIsOneFlagWithItsScope) {
  TransportOptions values;
  Options options;
  add_transport_options(options, values);
  EXPECT_EQ(options.all().size(), all_transport_options().size());
  EXPECT_EQ(options["--peer-ib-port"].scope, Scope::kPeerEnd);
  options.set("--inline", "1K");
  EXPECT_EQ(values.number("inline"), 1024);
  EXPECT_THROW(options.set("--queues", "0"), Error);
  EXPECT_THROW(values.has("no-such-option"), std::logic_error);
  for (const TransportOption* option : all_transport_options())
    EXPECT_TRUE(option->peer_twin.empty() || find_transport_option(option->peer_twin) != nullptr) << option->name;
}

TEST(TransportOptions, ThePeerGetsEachTwinsValue) {
  const TransportOptions ours = given(
      {{"ib-port", "1"}, {"gid-index", "3"}, {"peer-ib-port", "2"}, {"source-ip", "192.0.2.1"}, {"tclass", "96"}});
  EXPECT_THAT(ours.for_peer().values(), ElementsAre(Pair("dest-ip", "192.0.2.1"), Pair("ib-port", "2"),
                                                    Pair("peer-ib-port", "2"), Pair("tclass", "96")));
}

TEST(TransportOptions, AServerKeepsItsOwnHardwareAndMemory) {
  TransportOptions asked = given({{"queues", "4"}, {"huge-pages", "1g"}, {"mtu", "4096"}});
  asked.adopt_own_end(given({{"queues", "2"}, {"mtu", "1024"}}));
  EXPECT_THAT(asked.values(), ElementsAre(Pair("mtu", "1024"), Pair("queues", "4")));
}

TEST(TransportOptions, EachEndsMemoryIsItsOwn) {
  const TransportOptions client = given({{"memory", "CUDA:1"}, {"peer-memory", "host"}, {"pcie-mapping", ""}});
  EXPECT_THAT(client.for_peer().values(), ElementsAre(Pair("pcie-mapping", ""), Pair("peer-memory", "cuda:1")));
  TransportOptions asked = given({{"memory", "cuda:1"}, {"peer-memory", "cuda:2"}, {"data-direct", ""}}).for_peer();
  EXPECT_EQ(asked.text("memory"), "cuda:2");
  asked.adopt_own_end(given({{"memory", "rocm:0"}}));
  EXPECT_THAT(asked.values(), ElementsAre(Pair("memory", "rocm:0")));
  EXPECT_THAT(given({{"memory", "cuda:0"}, {"memory", "host"}}).values(), ElementsAre());
}

TEST(TransportOptions, ATransportTakesOnlyWhatItDeclares) {
  EXPECT_NO_THROW(find_transport("verbs")->check({.options = given({{"queues", "2"}, {"mtu", "1024"}})}));
  EXPECT_THROW(find_transport("urma")->check({.options = given({{"mtu", "1024"}})}), Error);
  EXPECT_THROW(find_transport("tcp")->check({.options = given({{"queues", "2"}})}), Error);
  const Transport only_echoes{.capabilities = {.operations = std::span(kOps).first(1)}};
  EXPECT_NO_THROW(only_echoes.check({.op = Op::kEcho}));
  EXPECT_THROW(only_echoes.check({.op = Op::kRead}), Error);
}

TEST(TransportOptions, MessagesSpellFlagsInTheDialect) {
  set_dialect([](std::string_view option) { return std::string(option == "--queues" ? "-q" : option); });
  const std::string message = spell_flags("--queues-per-receiver does not divide --queues");
  set_dialect({});
  EXPECT_EQ(message, "--queues-per-receiver does not divide -q");
}

}  // namespace
}  // namespace rackgauge
