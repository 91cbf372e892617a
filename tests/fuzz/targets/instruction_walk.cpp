// Follows the waves of a capture through its code objects. A made-up instruction set stands in for LLVM, which is slow
// to start and gives the fuzzer no coverage.
#include "base/json/codec.h"
#include "capture/isa.h"
#include "capture/rows.h"
#include "fuzz/targets.h"
#include "rgp/isa/kernels.h"
#include "support/require.h"
#include "view/csv/csv.h"
#include "view/html/report.h"
#include "view/perfetto/capture.h"
#include "view/text/print.h"

namespace rackgauge::fuzz {
namespace {

// A word's third byte chooses the instruction, and its low half is the operand.
class ToyDisassembler final : public rgp::Disassembler {
 public:
  bool knows(const rgp::InstructionSet& /*set*/) override { return true; }

  std::optional<std::vector<rgp::Disassembled>> disassemble(const rgp::InstructionSet& /*set*/, bool /*is_wave64*/,
                                                            rgp::Bytes code) override {
    constexpr std::array kPatterns = {"v_mov_b32 v0, {}",
                                      "s_mov_b32 s0, {}",
                                      "s_endpgm",
                                      "s_cbranch_scc1 {}",
                                      "global_load_b32 v0",
                                      "ds_load_b32 v0",
                                      "s_waitcnt vmcnt({})",
                                      "s_wait_loadcnt_dscnt {:#x}",
                                      "s_barrier",
                                      "s_barrier_wait -1",
                                      "s_delay_alu {}",
                                      "s_setpc_b64 s[0:1]",
                                      "s_call_b64 s[0:1], {}",
                                      "s_waitcnt_depctr {}",
                                      "s_code_end",
                                      ""};
    std::vector<rgp::Disassembled> lines;
    for (size_t at = 0; rgp::holds(code, at, 4); at += 4)
      lines.push_back(
          {4, fmt::format(fmt::runtime(kPatterns[rgp::u8(code, at + 2) % kPatterns.size()]), rgp::u16(code, at))});
    return lines;
  }
};

}  // namespace

void instruction_walk(std::string_view input) {
  // Exactly as long as the file, so that a sanitizer sees any read beyond it.
  const std::vector<char> exact(input.begin(), input.end());
  const rgp::Contents contents = rgp::read_contents({exact.data(), exact.size()});
  ToyDisassembler disassembler;
  rgp::KernelTable kernels(contents, disassembler);
  Buffer ignored([](std::string_view) {});
  perfetto::TraceWriter writer(ignored, false);
  const capture::EventDecoder decoder(contents, {.kernels = &kernels, .kept_instructions = 1000});
  draw_capture(decoder.events(), writer, perfetto::TraceWriter::kTop);

  const RgpIsaResult result = capture::profile_of(kernels, "file");
  for (const RgpIsaKernel& kernel : result.kernels) {
    uint64_t ends = 0;
    for (const RgpIsaLine& line : kernel.lines) ends += line.text == "s_endpgm" ? line.hits : 0;
    require(ends == kernel.traced_waves, "each wave that is followed ends on s_endpgm, once");
  }
  std::string text;
  const Sink keep = [&](std::string_view piece) { text += piece; };
  Terminal terminal{.print = keep, .warn = keep};
  print(result, terminal);
  require(valid_utf8(text) == text && text.find('\x1b') == std::string::npos, "the table is fit for a terminal");
  write_csv(result, keep);
  to_json(result);
  if (result.traced_waves != 0) html::report_of_listings(result);
}

}  // namespace rackgauge::fuzz
