#include "base/event.h"

#include <sys/eventfd.h>

#include "base/error.h"

namespace rackgauge {

Event::Event() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!fd_.valid()) throw errno_error("cannot create an event descriptor");
}

void Event::set() const { eventfd_write(fd_.get(), 1); }

}  // namespace rackgauge
