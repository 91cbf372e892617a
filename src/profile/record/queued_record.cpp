#include "profile/record/queued_record.h"

namespace rackgauge::profile {
namespace {

// Calls `visit` with each span or view of a record.
void for_each_view(cpu::Record& record, auto visit) {
  if (auto* sample = std::get_if<cpu::SampleRecord>(&record.body)) {
    visit(sample->group_words);
    visit(sample->callchain);
    visit(sample->raw);
    visit(sample->user_registers);
    visit(sample->user_stack);
  } else if (auto* map = std::get_if<cpu::MapRecord>(&record.body)) {
    visit(map->path);
  } else if (auto* name = std::get_if<cpu::NameRecord>(&record.body)) {
    visit(name->name);
  }
}

}  // namespace

QueuedRecord::QueuedRecord(uint32_t ring_number, const cpu::Record& parsed, std::span<const std::byte> bytes)
    : ring(ring_number), record(parsed) {
  const auto offset_of = [&](const void* address) { return static_cast<const std::byte*>(address) - bytes.data(); };
  // Most of a sample is room for a stack that is not so deep.
  ptrdiff_t used = 0;
  for_each_view(record, [&](const auto& view) {
    if (!view.empty()) used = std::max(used, offset_of(view.data() + view.size()));
  });
  copy_.assign(bytes.begin(), bytes.begin() + used);
  for_each_view(record, [&]<typename View>(View& view) {
    view = view.empty() ? View()
                        : View(reinterpret_cast<decltype(view.data())>(&copy_[offset_of(view.data())]), view.size());
  });
}

}  // namespace rackgauge::profile
