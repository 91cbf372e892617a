#include "transport/verbs/linked/mlx5.h"

#include <infiniband/mlx5dv.h>

#include <climits>

#include "transport/options.h"

namespace rackgauge::verbs::mlx5 {
namespace {

// MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT.
constexpr int kDataDirectAccess = 1;

struct Library {
  SharedLibrary file{"libmlx5.so.1", "install ibverbs-providers"};
  decltype(&mlx5dv_is_supported) is_supported = file.require("mlx5dv_is_supported");
  decltype(&mlx5dv_create_qp) create_qp = file.require("mlx5dv_create_qp");
  // These two are newer than the headers of most distributions (MLX5_1.25), and may be null.
  int (*get_data_direct_sysfs_path)(ibv_context* context, char* path,
                                    size_t length) = file.optional("mlx5dv_get_data_direct_sysfs_path");
  ibv_mr* (*reg_dmabuf_mr)(ibv_pd* domain, uint64_t offset, size_t length, uint64_t address, int fd, int access,
                           int mlx5_access) = file.optional("mlx5dv_reg_dmabuf_mr");
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

}  // namespace

// The library is the adapters' provider too, so without it libibverbs lists none of them.
bool drives(ibv_context* context) {
  try {
    return library().is_supported(context->device);
  } catch (const Error&) {
    return false;
  }
}

// MLX5_SCATTER_TO_CQE=0 would do the same, but also to every later run of a server, and setenv is not thread-safe.
ibv_qp* create_qp_without_scatter_to_cqe(ibv_pd* domain, ibv_qp_init_attr& attributes) {
  ibv_qp_init_attr_ex extended{.send_cq = attributes.send_cq,
                               .recv_cq = attributes.recv_cq,
                               .cap = attributes.cap,
                               .qp_type = attributes.qp_type,
                               .comp_mask = IBV_QP_INIT_ATTR_PD,
                               .pd = domain};
  mlx5dv_qp_init_attr direct{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
                             .create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE};
  ibv_qp* const pair = library().create_qp(domain->context, &extended, &direct);
  attributes.cap = extended.cap;
  return pair;
}

inventory::Entry data_direct_function(ibv_context* context, const SystemFiles& files) {
  const std::string device = context->device->name;
  const std::string otherwise = spell_flags("leave out --data-direct");
  if (!drives(context)) throw Error(device + " has no Data Direct, which only mlx5 adapters have", otherwise);
  if (library().get_data_direct_sysfs_path == nullptr || library().reg_dmabuf_mr == nullptr)
    throw Error("libmlx5 is too old for Data Direct", "install rdma-core 54 or later, or " + otherwise);
  std::array<char, PATH_MAX> path{};
  if (const int status = library().get_data_direct_sysfs_path(context, path.data(), path.size() - 1); status != 0) {
    throw Error(fmt::format("{} has no Data Direct function: {}", device, errno_text(status)),
                "turn Data Direct on in its firmware, on a platform that has it, or " + otherwise);
  }
  return {device, fmt::format("{}/{}/", files.sysfs.string(), path.data())};
}

ibv_mr* register_data_direct(ibv_pd* domain, uint64_t offset, size_t length, uint64_t address, int file, int access) {
  return library().reg_dmabuf_mr(domain, offset, length, address, file, access, kDataDirectAccess);
}

}  // namespace rackgauge::verbs::mlx5
