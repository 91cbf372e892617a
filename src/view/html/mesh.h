#pragma once

#include "result/mesh.h"
#include "view/html/page.h"

namespace rackgauge::html {

// `result` has been through analyse() or complete_saved().
void add_mesh(Page& page, const std::string& name, const MeshResult& result);

}  // namespace rackgauge::html
