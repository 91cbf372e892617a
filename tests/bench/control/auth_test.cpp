#include "bench/control/auth.h"

#include <set>

#include "support/errors.h"
#include "support/scratch_folder.h"

namespace rackgauge::control {
namespace {

TEST(TokenFile, ReadsTheSameHoweverItWasSaved) {
  const ScratchFolder folder;
  for (const char* saved :
       {"s3cret", "s3cret\n", "s3cret\r\n", "s3cret\r", "\xEF\xBB\xBFs3cret\r\n", "\n s3cret \n\n"}) {
    EXPECT_EQ(read_token_file(folder.write("token", saved)), "s3cret");
  }
}

TEST(TokenFile, NamesWhatIsWrongWithIt) {
  const ScratchFolder folder;
  const auto complaint = [&](const std::string& content) {
    return usage_error_of([&] { read_token_file(folder.write("token", content)); });
  };
  EXPECT_THAT(complaint(" \n"), HasSubstr("is empty"));
  EXPECT_THAT(complaint("\xFF\xFEs"), HasSubstr("UTF-16"));
  EXPECT_THAT(complaint(std::string(4097, 'x')), HasSubstr("4 KiB"));
  EXPECT_THAT(usage_error_of([&] { read_token_file(folder.path() / "absent"); }), HasSubstr("No such file"));
  EXPECT_THAT(usage_error_of([&] { read_token_file(folder.path()); }), HasSubstr("Is a directory"));
}

TEST(Handshake, NoProofStandsInForAnother) {
  const Handshake real{"token", "a", "b"};
  const std::set<std::string> proofs = {real.client_proof(),
                                        real.server_proof(),
                                        real.run_key(),
                                        join_proof(real.run_key(), "a"),
                                        Handshake{"other", "a", "b"}.client_proof(),
                                        Handshake{"token", "b", "a"}.client_proof(),
                                        Handshake{"token", "ab", ""}.client_proof()};
  EXPECT_EQ(proofs.size(), 7);
}

}  // namespace
}  // namespace rackgauge::control
