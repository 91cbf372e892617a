// Owners of libevent's objects. All that hangs on a loop runs on its thread, and must be destroyed before it.
#pragma once

#include <event2/event.h>

#include <functional>
#include <memory>

#include "base/error.h"
#include "base/time.h"

namespace rackgauge::agent {

// How long a listener rests when accept() finds no free descriptor.
inline constexpr Nanos kPauseWithoutDescriptors = 100 * kMillisecond;

template <auto kFree>
struct Freed {
  void operator()(auto* object) const { kFree(object); }
};

template <typename Object, auto kFree>
using Owned = std::unique_ptr<Object, Freed<kFree>>;

template <typename Object>
Object* non_null(Object* object) {
  if (object == nullptr)
    throw errno_error("libevent cannot allocate an object", "raise the limits on open files and memory");
  return object;
}

using Loop = Owned<event_base, event_base_free>;

inline timeval to_timeval(Nanos time) { return {time / kSecond, time % kSecond / kMicrosecond}; }

// Calls a function when a descriptor is ready, a signal comes or a time is up.
class Watch {
 public:
  Watch(const Loop& loop, int fd, short what, std::function<void()> act)
      : act_(std::move(act)), event_(non_null(event_new(loop.get(), fd, what, call, this))) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  void start() { event_add(event_.get(), nullptr); }
  void start(Nanos limit) {
    const timeval time = to_timeval(limit);
    event_add(event_.get(), &time);
  }
  // Has the function called before the loop next waits.
  void call_soon() { event_active(event_.get(), 0, 0); }
  void stop() { event_del(event_.get()); }

 private:
  // Calls a copy of the function, since it may destroy its watch.
  static void call(int /*fd*/, short /*what*/, void* self) { std::function(static_cast<Watch*>(self)->act_)(); }

  std::function<void()> act_;
  Owned<event, event_free> event_;
};

}  // namespace rackgauge::agent
