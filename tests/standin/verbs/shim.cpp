// Preloaded, this makes Soft-RoCE behave as other adapters do, by the words in $RACKGAUGE_VERBS_SHIM. It tells what it
// sees on standard error. The program finds libibverbs' functions with dlsym, so that is what it replaces.
//
//   peermem            Pages that the CPU cannot touch are pinned all the same, as by nvidia-peermem.
//   dmabuf             The stand-in GPUs' dma-bufs are registered.
//   mlx5               libmlx5 claims the adapter.
//   data_direct=PATH   It has a Data Direct function at that path in sysfs.
//   inline_grants=N    More inline data is lowered to N, and a larger request is refused when posted, as by hns.
//   inline_most=N      A queue pair with more is refused, as by irdma.
//   infiniband, grh    The port says that it is InfiniBand; and that it needs a global route header.
//   pkey=N             One more entry of the partition table.
//   transport=N, vendor=N, part=N    The adapter's ibv_transport_type and its ids.
#include <dlfcn.h>
#include <infiniband/mlx5dv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "base/environment.h"
#include "standin/gpu/device_memory.h"

namespace rackgauge::verbs_shim {
namespace {

const std::vector<std::string>& values_of(const std::string& name) {
  static const auto kSettings = [] {
    std::map<std::string, std::vector<std::string>> settings;
    std::istringstream words{std::string(environment("RACKGAUGE_VERBS_SHIM"))};
    for (std::string word; std::getline(words, word, ',');)
      settings[word.substr(0, word.find('='))].push_back(word.substr(word.find('=') + 1));
    return settings;
  }();
  static const std::vector<std::string> kNone;
  return kSettings.contains(name) ? kSettings.at(name) : kNone;
}

bool has(const std::string& name) { return !values_of(name).empty(); }

std::optional<uint32_t> number(const std::string& name, size_t index = 0) {
  const std::vector<std::string>& values = values_of(name);
  return index < values.size() ? std::optional<uint32_t>(std::stoul(values[index], nullptr, 0)) : std::nullopt;
}

void tell(const std::string& line) { std::fprintf(stderr, "verbs shim: %s\n", line.c_str()); }

void* real_dlsym(void* library, const char* name) {
  static const auto real = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
  return real(library, name);
}

#define REAL(name) reinterpret_cast<decltype(&::name)>(real_dlsym(dlopen("libibverbs.so.1", RTLD_NOW), #name))

ibv_device** get_device_list(int* count) {
  ibv_device** const list = REAL(ibv_get_device_list)(count);
  if (const auto transport = number("transport"); transport && list != nullptr && *count > 0)
    list[0]->transport_type = static_cast<ibv_transport_type>(*transport);
  return list;
}

decltype(ibv_context_ops::post_send) real_post_send = nullptr;

int post_send(ibv_qp* pair, ibv_send_wr* first, ibv_send_wr** refused) {
  static const uint32_t most = *number("inline_grants");
  for (*refused = first; *refused != nullptr; *refused = (*refused)->next) {
    if (((*refused)->send_flags & IBV_SEND_INLINE) != 0 && (*refused)->sg_list->length > most) return EINVAL;
  }
  return real_post_send(pair, first, refused);
}

ibv_context* open_device(ibv_device* device) {
  tell(std::string("open ") + device->name);
  ibv_context* const context = REAL(ibv_open_device)(device);
  if (context != nullptr && has("inline_grants")) real_post_send = std::exchange(context->ops.post_send, post_send);
  return context;
}

int query_device(ibv_context* context, ibv_device_attr* limits) {
  const int status = REAL(ibv_query_device)(context, limits);
  limits->vendor_id = number("vendor").value_or(limits->vendor_id);
  limits->vendor_part_id = number("part").value_or(limits->vendor_part_id);
  return status;
}

int query_port(ibv_context* context, uint8_t port, ibv_port_attr* attributes) {
  const int status = REAL(ibv_query_port)(context, port, reinterpret_cast<_compat_ibv_port_attr*>(attributes));
  if (has("infiniband")) {
    attributes->link_layer = IBV_LINK_LAYER_INFINIBAND;
    attributes->flags = has("grh") ? IBV_QPF_GRH_REQUIRED : 0;
  }
  if (has("pkey")) attributes->pkey_tbl_len = values_of("pkey").size();
  return status;
}

int query_pkey(ibv_context* context, uint8_t port, int index, __be16* key) {
  if (!has("pkey")) return REAL(ibv_query_pkey)(context, port, index, key);
  *key = htobe16(number("pkey", index).value_or(0));
  return number("pkey", index) ? 0 : -1;
}

int modify_qp(ibv_qp* pair, const ibv_qp_attr* attributes, int mask) {
  ibv_qp_attr own = *attributes;
  if ((mask & IBV_QP_PKEY_INDEX) != 0 && has("pkey"))
    tell("pkey_index " + std::to_string(std::exchange(own.pkey_index, 0)));
  return REAL(ibv_modify_qp)(pair, &own, mask);
}

ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  uint32_t& bytes = attributes->cap.max_inline_data;
  if (bytes > number("inline_most").value_or(UINT32_MAX)) {
    errno = EINVAL;
    return nullptr;
  }
  if (has("mlx5")) tell("scatter to CQE on");
  ibv_qp* const pair = REAL(ibv_create_qp)(domain, attributes);
  bytes = std::min(bytes, number("inline_grants").value_or(UINT32_MAX));
  return pair;
}

ibv_qp* mlx5_create_qp(ibv_context* /*context*/, const ibv_qp_init_attr_ex* extended,
                       const mlx5dv_qp_init_attr* direct) {
  const bool is_off = (direct->comp_mask & MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS) != 0 &&
                      (direct->create_flags & MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE) != 0;
  tell(is_off ? "scatter to CQE off" : "scatter to CQE on");
  ibv_qp_init_attr attributes{
      .send_cq = extended->send_cq, .recv_cq = extended->recv_cq, .cap = extended->cap, .qp_type = extended->qp_type};
  errno = EINVAL;
  return (extended->comp_mask & IBV_QP_INIT_ATTR_PD) == 0 ? nullptr : REAL(ibv_create_qp)(extended->pd, &attributes);
}

// Soft-RoCE reaches pinned pages through the kernel's own mapping, so they can be protected again once registered.
ibv_mr* pin(ibv_pd* domain, void* start, size_t length, uint64_t address, unsigned access) {
  ibv_mr* region = REAL(ibv_reg_mr_iova2)(domain, start, length, address, access);
  if (region != nullptr || errno != EFAULT) return region;
  mprotect(start, length, PROT_READ | PROT_WRITE);
  region = REAL(ibv_reg_mr_iova2)(domain, start, length, address, access);
  mprotect(start, length, PROT_NONE);
  return region;
}

ibv_mr* pin_dmabuf(ibv_pd* domain, uint64_t offset, size_t length, uint64_t address, int file, int access) {
  gpu_standin::ExportedRange range{};
  errno = EINVAL;
  if (pread(file, &range, sizeof range, 0) != sizeof range || offset + length > range.bytes) return nullptr;
  if ((offset - address) % sysconf(_SC_PAGESIZE) != 0) return nullptr;
  tell(range.pcie_mapping ? "dma-buf through BAR1" : "dma-buf");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the record holds the address as an integer.
  return pin(domain, reinterpret_cast<void*>(range.address + offset), length, address, access);
}

bool mlx5_is_supported(ibv_device* /*device*/) { return true; }

int mlx5_data_direct_path(ibv_context* /*context*/, char* path, size_t length) {
  if (!has("data_direct")) return ENODEV;
  std::snprintf(path, length, "%s", values_of("data_direct").front().c_str());
  return 0;
}

ibv_mr* mlx5_pin_dmabuf(ibv_pd* domain, uint64_t offset, size_t length, uint64_t address, int file, int access,
                        int mlx5_access) {
  if (mlx5_access == 1) tell("Data Direct");
  return pin_dmabuf(domain, offset, length, address, file, access);
}

void* replacement_for(const std::string& name) {
  const auto when = [](bool wanted, auto* function) { return wanted ? reinterpret_cast<void*>(function) : nullptr; };
  static const std::map<std::string, void*> replacements = {
      {"ibv_get_device_list", when(true, get_device_list)},
      {"ibv_open_device", when(true, open_device)},
      {"ibv_query_device", when(true, query_device)},
      {"ibv_query_port", when(true, query_port)},
      {"ibv_query_pkey", when(true, query_pkey)},
      {"ibv_create_qp", when(true, create_qp)},
      {"ibv_modify_qp", when(true, modify_qp)},
      {"ibv_reg_mr_iova2", when(has("peermem"), pin)},
      {"ibv_reg_dmabuf_mr", when(has("dmabuf"), pin_dmabuf)},
      {"mlx5dv_is_supported", when(has("mlx5"), mlx5_is_supported)},
      {"mlx5dv_create_qp", when(has("mlx5"), mlx5_create_qp)},
      {"mlx5dv_get_data_direct_sysfs_path", when(has("mlx5"), mlx5_data_direct_path)},
      {"mlx5dv_reg_dmabuf_mr", when(has("mlx5"), mlx5_pin_dmabuf)},
  };
  return replacements.contains(name) ? replacements.at(name) : nullptr;
}

}  // namespace
}  // namespace rackgauge::verbs_shim

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names.
extern "C" void* dlsym(void* library, const char* name) noexcept {
  void* const replacement = rackgauge::verbs_shim::replacement_for(name);
  return replacement != nullptr ? replacement : rackgauge::verbs_shim::real_dlsym(library, name);
}
