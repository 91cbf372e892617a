#include "mesh/saved_scan.h"

#include "result/mesh/journal.h"
#include "result/saved_file.h"

namespace rackgauge::mesh {

MeshResult read_scan(const SavedFile& file) {
  return file.kind() == JournalStart::kName ? read_mesh_journal(file) : file.read<MeshResult>();
}

}  // namespace rackgauge::mesh
