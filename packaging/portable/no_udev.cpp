// Debian's libhwloc.a calls libudev, of which there is no static form, for the names of disks. When udev_new() gives
// nothing, hwloc calls none of the others.
extern "C" {

void* udev_new() { return nullptr; }
void* udev_unref(void* /*udev*/) { return nullptr; }
void* udev_device_new_from_subsystem_sysname(void* /*udev*/, const char* /*subsystem*/, const char* /*name*/) {
  return nullptr;
}
const char* udev_device_get_property_value(void* /*device*/, const char* /*key*/) { return nullptr; }
void* udev_device_unref(void* /*device*/) { return nullptr; }
}
