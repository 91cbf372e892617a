#include "view/text/text_table.h"

#include <gtest/gtest.h>

namespace rackgauge {
namespace {

TEST(TextTable, ColumnsFitCharactersAndNotBytes) {
  TextTable table({{"host"}, {"ops", TextTable::kRight}, {"note"}});
  table.add({"nœud7", "12"});
  table.add({Style{.colour = true}.bad("a"), "1000", "slow"});
  EXPECT_EQ(table.text(), "host    ops  note\nnœud7    12\n\x1b[31ma\x1b[0m      1000  slow\n");
}

}  // namespace
}  // namespace rackgauge
