#include "base/host_option.h"

#include "base/address.h"
#include "support/errors.h"

namespace rackgauge {
namespace {

std::string host_then_port(const HostAndPort& parsed) {
  return fmt::format("{} {}", parsed.host, parsed.port ? std::to_string(*parsed.port) : "-");
}

TEST(HostOption, TakesHostsAsPeopleWriteThem) {
  const std::map<std::string, std::string> cases = {{"node7", "node7 -"},
                                                    {"Node7:99", "Node7 99"},
                                                    {" node7\r\n", "node7 -"},
                                                    {"\u00a0node7\u200b ", "node7 -"},
                                                    {"localhost.", "localhost -"},
                                                    {"192.0.2.7.:99", "192.0.2.7 99"},
                                                    {"node7.example.com.", "node7.example.com. -"},
                                                    {"::1", "::1 -"},
                                                    {"[::1]", "::1 -"},
                                                    {"[::1]:99", "::1 99"},
                                                    {"fe80::1%eth0.7", "fe80::1%eth0.7 -"},
                                                    {"fe80::1%eth0:99", "fe80::1%eth0 99"},
                                                    {"[FE80::1%eth0]:99", "FE80::1%eth0 99"}};
  for (const auto& [typed, expected] : cases)
    EXPECT_EQ(host_then_port(parsers::host_and_port(1).parse(typed)), expected);
}

TEST(HostOption, WhatWasPastedWithAHostIsRefusedAndTheHintHasTheHost) {
  for (const char* typed : {"http://192.0.2.7:8080/x", "tcp://me@192.0.2.7", "192.0.2.7/24", "root@192.0.2.7"})
    EXPECT_THAT(usage_error_of([=] { parsers::host_and_port(1).parse(typed); }), ::testing::EndsWith(" 192.0.2.7"));
}

TEST(HostOption, WhatIsNoHostIsRefused) {
  for (const char* typed : {"", " ", ".", "[]", "[::1", "[::1]99", "a b", "a,b", "-a", "a:", "a:0", "a:65536", "a:http",
                            "192.168.001.010", "192.0.2.256", "192.0.2.7.18600"})
    EXPECT_THAT(usage_error_of([=] { parsers::host_and_port(1).parse(typed); }), HasSubstr(trim(typed)));
}

TEST(HostOption, SshGetsTheUserAndTheHostButNotOurPort) {
  const std::map<std::string, std::string> cases = {{"node7", "node7: node7 -"},
                                                    {"root@node7:99", "root@node7: node7 99"},
                                                    {"me@corp@[::1]:99", "me@corp@::1: ::1 99"},
                                                    {"ssh://me@node7:2222/", "ssh://me@node7:2222: node7 -"}};
  for (const auto& [typed, expected] : cases) {
    const SshTarget target = parse_ssh_target(typed);
    EXPECT_EQ(target.destination + ": " + host_then_port(target.server), expected);
  }
  for (const char* typed : {"-v", " -v", "[-v]", "-v@node7", "me@-v", "@node7", "me@", "a b@node7", "http://me@node7"})
    usage_error_of([=] { parse_ssh_target(typed); });
}

TEST(HostOption, ALinkLocalAddressNeedsAnInterfaceOfThisHost) {
  for (const char* host : {"fe80::1", "FE80::1%", "fe80::1%absent0", "fe80::1%0"})
    EXPECT_THAT(usage_error_of([=] { Address::resolve(host, 1, Deadline::after(0)); }), HasSubstr("%eth0")) << host;
  for (const char* host : {"fe80::1%lo", "fe80::1%1"})
    EXPECT_EQ(Address::resolve(host, 1, Deadline::after(0)).front().to_string(), "[fe80::1%lo]:1");
}

}  // namespace
}  // namespace rackgauge
