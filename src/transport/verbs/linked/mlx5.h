// What only NVIDIA's adapters have, through libmlx5. The library is loaded when first needed.
#pragma once

#include "inventory/sysfs.h"
#include "transport/verbs/linked/library.h"

namespace rackgauge::verbs::mlx5 {

bool drives(ibv_context* context);

// As ibv_create_qp. The adapter then always writes a message to its buffer itself. By default it puts one of up to 64
// bytes in the completion, and the library copies it from there with the CPU.
ibv_qp* create_qp_without_scatter_to_cqe(ibv_pd* domain, ibv_qp_init_attr& attributes);

// The second PCI function by which a Data Direct adapter reaches a GPU. Throws if the adapter has none.
inventory::Entry data_direct_function(ibv_context* context, const SystemFiles& files);

// As ibv_reg_dmabuf_mr, through that function. Call data_direct_function() first.
ibv_mr* register_data_direct(ibv_pd* domain, uint64_t offset, size_t length, uint64_t address, int file, int access);

}  // namespace rackgauge::verbs::mlx5
