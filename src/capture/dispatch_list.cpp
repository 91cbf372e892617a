#include "capture/dispatch_list.h"

#include "capture/rows.h"

namespace rackgauge::capture {
namespace {

static_assert(std::is_trivially_copyable_v<rgp::Activity>);

void require_spill(bool succeeded) {
  if (!succeeded)
    throw errno_error("cannot keep the dispatches in a temporary file", "make room in /tmp, or name fewer captures");
}

}  // namespace

void DispatchList::add(const rgp::Activity& dispatch) {
  auto name = names_.find(dispatch.name);
  if (name == names_.end()) name = names_.emplace(dispatch.name).first;
  held_.emplace_back(dispatch).name = *name;
}

void DispatchList::spill(SpillFile& file) {
  if (!file) {
    std::FILE* const opened = std::tmpfile();
    require_spill(opened != nullptr);
    file.reset(opened, std::fclose);
  }
  require_spill(fseeko(file.get(), 0, SEEK_END) == 0);
  offset_ = ftello(file.get());
  for (const rgp::Activity& dispatch : held_)
    require_spill(std::fwrite(&dispatch, sizeof dispatch, 1, file.get()) == 1);
  require_spill(std::fflush(file.get()) == 0);
  file_ = file;
  spilled_ = std::exchange(held_, {}).size();
}

void DispatchList::for_each(const Rows<RgpEvent>::Take& take) const {
  RgpEvent row;
  if (file_) require_spill(fseeko(file_.get(), offset_, SEEK_SET) == 0);
  for (size_t index = 0; index < size(); ++index) {
    rgp::Activity read;
    if (file_) require_spill(std::fread(&read, sizeof read, 1, file_.get()) == 1);
    fill_event(row, file_ ? read : held_[index]);
    take(row);
  }
}

}  // namespace rackgauge::capture
