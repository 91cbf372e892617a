// What `profile` reads: the kernel's records, and the files of the programs that it looks at.
#include <sys/mman.h>

#include "base/output_file.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "profile/proc_files.h"
#include "profile/record/queued_record.h"
#include "profile/symbols/object_file.h"
#include "profile/symbols/perf_map.h"

namespace rackgauge::fuzz {
namespace {

// Every address is in one file.
struct OneObject final : profile::CodeMap {
  explicit OneObject(Fd file) : object(std::move(file), "/object", "/nowhere") {}
  bool holds_code(uint64_t /*address*/) const override { return true; }
  profile::CodeSite site(uint64_t address) override { return object.site(address, table); }

  profile::StackTable table;
  profile::ObjectFile object;
};

}  // namespace

// The first word is the event's sample_type, and the rest is a record.
void perf_records(std::string_view input) {
  std::vector<uint64_t> words(input.size() / sizeof(uint64_t) + 1);
  std::ranges::copy(input, reinterpret_cast<char*>(words.data()));
  perf_event_attr attributes{};
  attributes.sample_type = words.front();
  attributes.sample_regs_user = profile::kSampledRegisters;
  const std::span bytes = std::as_bytes(std::span(words).subspan(1));
  const std::optional<cpu::Record> record = cpu::parse_record(bytes, attributes);
  if (!record) return;
  const profile::QueuedRecord queued(0, *record, bytes);
  if (const auto* sample = std::get_if<cpu::SampleRecord>(&record->body)) {
    const auto& copy = std::get<cpu::SampleRecord>(queued.record.body);
    require(std::ranges::equal(copy.user_stack, sample->user_stack) &&
                std::ranges::equal(copy.callchain, sample->callchain),
            "a queued sample keeps its stack");
  } else if (const auto* map = std::get_if<cpu::MapRecord>(&record->body)) {
    require(std::get<cpu::MapRecord>(queued.record.body).path == map->path, "a queued map keeps its path");
  }
}

// The input is each kind of text, an ELF file, a frame's expression, and the stack that is unwound through them.
void profiled_files(std::string_view input) {
  profile::RangeMap<std::string> names;
  require(profile::parse_perf_map(input, names) <= input.size(), "a perf map ends with its text");
  profile::SymbolTable::from_kallsyms(input).find(input.size());
  profile::parse_task_status(input);
  profile::parse_blocked_registers(input);
  for (const cpu::MapRecord& map : profile::parse_executable_maps(input)) require(map.length > 0, "a map has a length");

  const std::span stack = std::as_bytes(std::span(input));
  profile::Registers registers = profile::Registers::from_sample(std::vector<uint64_t>(profile::Registers::kCount, 8));
  std::vector<profile::Operation> operations;
  for (size_t index = 0; index + 1 < std::min<size_t>(input.size(), 32); index += 2)
    operations.push_back({static_cast<uint8_t>(input[index]), static_cast<uint8_t>(input[index + 1])});
  profile::Expression(operations).evaluate(registers, {0, stack}, 0);

  Fd file(memfd_create("object", MFD_CLOEXEC));
  write_all(file.get(), input);
  OneObject code(std::move(file));
  for (uint64_t address = 0; address < input.size(); address += input.size() / 16 + 1) {
    registers.set(profile::kProgramCounter, address);
    std::vector<uint32_t> frames;
    profile::unwind(registers, stack.first(std::min<size_t>(stack.size(), 256)), code, frames);
    require(!frames.empty(), "a stack has its leaf");
  }
}

}  // namespace rackgauge::fuzz
