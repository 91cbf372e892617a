#include "transport/verbs/linked/regions.h"

#include "transport/verbs/linked/mlx5.h"

namespace rackgauge::verbs {
namespace {

class Registrar {
 public:
  Registrar(const rdma::Arena& arena, const Port& port, ibv_pd* domain, unsigned access)
      : arena_(arena), port_(port), domain_(domain), access_(access) {}

  Regions by_address() const {
    return each_region([&](std::span<std::byte> bytes, uintptr_t address) {
      if (ibv_mr* region = verbs_.reg_mr_iova2(domain_, bytes.data(), bytes.size(), address, access_)) return region;
      if ((access_ & IBV_ACCESS_ON_DEMAND) != 0)
        throw errno_error(port_.device() + spell_flags(" refused --on-demand-paging"), "leave it out");
      throw arena_.registration_error();
    });
  }

  // Requests use the GPU's addresses, as they do with by_address(). A region outlives its descriptor.
  Regions by_dmabuf(bool pcie_mapping, bool data_direct) const {
    const auto function = data_direct ? mlx5::register_data_direct : verbs_.reg_dmabuf_mr;
    return each_region([&](std::span<std::byte> bytes, uintptr_t address) {
      if (function == nullptr) throw Error("libibverbs has no dma-buf", "install rdma-core 34 or later");
      const memory::Dmabuf dmabuf = arena_.gpu_buffer()->export_dmabuf(bytes, pcie_mapping);
      ibv_mr* region =
          function(domain_, dmabuf.offset, bytes.size(), address, dmabuf.file.get(), static_cast<int>(access_));
      if (region == nullptr) throw dmabuf_refusal(errno);
      return region;
    });
  }

 private:
  Regions each_region(const std::function<ibv_mr*(std::span<std::byte>, uintptr_t)>& register_one) const {
    Regions regions;
    for (uint32_t index = 0; index < arena_.regions(); ++index) {
      const std::span<std::byte> bytes = arena_.region(index);
      regions.emplace_back(register_one(bytes, reinterpret_cast<uintptr_t>(bytes.data())), verbs_.dereg_mr);
    }
    return regions;
  }

  // A provider that has no dma-buf gives the first of the two codes, and a kernel that has none the second.
  Error dmabuf_refusal(int code) const {
    if (code == EOPNOTSUPP || code == EPROTONOSUPPORT) {
      return Error(fmt::format("the driver of {} does not support dma-buf: {}", port_.device(), errno_text(code)),
                   "use an adapter whose driver does, such as mlx5, bnxt_re or irdma, on Linux 5.12 or later");
    }
    return Error(fmt::format("{} refused the dma-buf: {}", port_.device(), errno_text(code)),
                 "see dmesg; check that the GPU's BAR1 has room for the buffers, and that the kernel has "
                 "CONFIG_DMABUF_MOVE_NOTIFY and CONFIG_PCI_P2PDMA");
  }

  const Verbs& verbs_ = Verbs::load();
  const rdma::Arena& arena_;
  const Port& port_;
  ibv_pd* domain_;
  unsigned access_;
};

}  // namespace

Regions register_arena(rdma::Arena& arena, const Port& port, ibv_pd* domain, unsigned access, const LinkSpec& spec) {
  const Registrar registrar(arena, port, domain, access);
  if (arena.gpu_buffer() == nullptr) return registrar.by_address();

  const bool data_direct = spec.options.has("data-direct");
  const bool pcie_mapping = data_direct || spec.options.has("pcie-mapping");
  const std::string way = spec.options.text("gpu-registration", pcie_mapping ? "dmabuf" : "any");
  const inventory::Entry device = port.dma_function(spec);
  std::optional<Error> by_peermem;
  // Peermem comes first because it is what perftest uses, whose figures ours are compared with.
  if (way != "dmabuf") {
    try {
      arena.set_gpu_access({"peermem", device});
      return registrar.by_address();
    } catch (const Error& error) {
      if (way == "peermem") throw;
      by_peermem = error;
    }
  }
  try {
    arena.set_gpu_access({data_direct ? "data-direct" : pcie_mapping ? "dmabuf-pcie" : "dmabuf", device});
    return registrar.by_dmabuf(pcie_mapping, data_direct);
  } catch (const Error& error) {
    if (!by_peermem) {
      throw Error(fmt::format("cannot register {} bytes on {} by dma-buf: {}", arena.buffer().size(),
                              arena.gpu_buffer()->gpu().label(), error.what()),
                  error.hint());
    }
    throw Error(fmt::format("{}; nor by dma-buf: {}", by_peermem->what(), error.what()),
                fmt::format("for peermem, {}; or for dma-buf, {}", by_peermem->hint(), error.hint()));
  }
}

}  // namespace rackgauge::verbs
