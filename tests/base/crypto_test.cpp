#include "base/crypto.h"

#include <gtest/gtest.h>

namespace rackgauge {
namespace {

TEST(Crypto, HmacAgreesWithRfc4231) {
  EXPECT_EQ(hmac_hex("Jefe", "what do ya want for nothing?"),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
  EXPECT_EQ(hmac_hex(std::string(131, '\xaa'), "Test Using Larger Than Block-Size Key - Hash Key First"),
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
}

TEST(Crypto, APrefixIsNotTheSecret) {
  EXPECT_TRUE(secrets_equal("abc", "abc"));
  EXPECT_FALSE(secrets_equal("abc", "abd"));
  EXPECT_FALSE(secrets_equal("", "abc"));
  EXPECT_FALSE(secrets_equal("abc", "ab"));
}

}  // namespace
}  // namespace rackgauge
