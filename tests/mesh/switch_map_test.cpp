#include "mesh/map/switch_map.h"

#include <fmt/format.h>

#include "base/host_list.h"
#include "support/errors.h"

namespace rackgauge::mesh {
namespace {

// "leaf1 0 1; leaf2@eth1 2 3", for the hosts gpu01 to gpu04 with the rails eth0 and eth1.
std::string placed(std::string_view text, const std::string& hosts = "gpu[01-04]") {
  std::vector<std::string> words;
  for (const Switch& one :
       place_on_switches(parse_switch_map(text), expand_host_list(hosts), std::array<std::string, 2>{"eth0", "eth1"}))
    words.push_back(
        fmt::format("{}{}{} {}", one.name, one.device.empty() ? "" : "@", one.device, fmt::join(one.ranks, " ")));
  return fmt::to_string(fmt::join(words, "; "));
}

TEST(SwitchMap, EachWayToWriteTwoLeavesGivesTheSame) {
  for (const char* text : {
           "SwitchName=a Nodes=gpu[01-02]\nSwitchName=b Nodes=gpu03,gpu04\nSwitchName=s Switches=a,b\n",
           "# map\r\nswitchname = a NODES=\"gpu[01-02]\" LinkSpeed=400 # top\r\n\r\nSwitchName=b \\\r\n "
           "Nodes=gpu[03-09]",
           "BlockName=a Nodes=gpu[01-02]\nBlockName=b Nodes=gpu[03-04]\nBlockSizes=2\n",
           "host,switch\ngpu01,a\ngpu02,a\ngpu03,b\ngpu04,b\n",
           "gpu01,a\rgpu02,a\rgpu03,b\rgpu04,b",
           "Rack 7;;\r\n;;\r\nSwitch Name;Port;Host Name\r\na;1;GPU01\r\nA;2; gpu02 "
           "\r\nb;1;gpu03.example.com\r\nb;2;gpu04\r\n",
           "sep=;\nNode;Leaf\ngpu[01,02];a\ngpu[03-04];b\n",
           "\"Host\",\"Note\",\"Switch\"\n\"gpu[01,02]\",\"two,\nlines \"\"x\"\"\",a\ngpu[03-04],,b\nTotal: 4,,\n",
           "Cabling\n\ngpu[01,02]\ta\ngpu[03-04]\tb\n",
       })
    EXPECT_EQ(placed(text), "a 0 1; b 2 3") << text;
}

TEST(SwitchMap, ASwitchAboveLeavesHasTheirRanksAndOneOfARailSaysSo) {
  EXPECT_EQ(placed("SwitchName=pod Switches=l[1-2]\nSwitchName=l1 Nodes=gpu01\nSwitchName=l2 Nodes=gpu03\n"),
            "l1 0; l2 2; pod 0 2");
  EXPECT_EQ(placed("host,nic,switch\ngpu[01-02],eth0,a\ngpu[02-03],eth1,b\ngpu01,eth9,c\n"), "a@eth0 0 1; b@eth1 1 2");
  EXPECT_EQ(placed("host,rail,switch\ngpu[01-02],0,a\n"), "a 0 1");
}

TEST(SwitchMap, AShortNameMatchesOnlyWhereItIsUnambiguous) {
  EXPECT_EQ(placed("n1,a\nn2,a\n", "n1.east,n2.east,n2.west"), "a 0");
  EXPECT_EQ(placed("n1.west,a\nn2.west,a\n", "n1.east,n2.east,n2.west"), "a 2");
}

TEST(SwitchMap, AFaultIsNamed) {
  for (const auto& [text, cause] : std::vector<std::pair<const char*, const char*>>{
           {"SwitchName=a Nodes=gpu01\nSwitchName=b Nodes=gpu[04-03]", "line 2"},
           {"SwitchName=a Node=gpu01", "'node'"},
           {"SwitchName=a Nodes=gpu01\nSwitchName=a Nodes=gpu02", "twice"},
           {"SwitchName=a Nodes=gpu01 Switches=b", "'b'"},
           {"SwitchName=a Nodes=gpu01 Switches=b\nSwitchName=b Switches=a", "loop"},
           {"host,switch\ngpu01,a\ngpu 0$2,b", "line 3"},
           {"host,switch\n\"gpu01,a\n", "line 2"},
           {"gpu01,1,a\ngpu02,2,a", "headings"},
           {"host,port\ngpu01,1\n", "headings"},
           {"SwitchName=a\u00A0Nodes=gpu01", "neither Nodes"},
           {"host,switch\n", "no host"},
           {"", "headings"},
           {"a,gpu01\n", "none of this job's hosts"}})
    EXPECT_THAT(usage_error_of([&, own = text] { placed(own); }), HasSubstr(cause)) << text;
}

}  // namespace
}  // namespace rackgauge::mesh
