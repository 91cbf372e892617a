// Goes on with the scan of a journal, in a job that may lack some of its ranks. Ranks keep their numbers of the scan.
#pragma once

#include "mesh/saved_scan.h"

namespace rackgauge::mesh {

// The hosts of the scan by rank, less the ranks that it is known to have lost.
std::vector<std::string> surviving_hosts(const SavedScan& scan);

// Throws a usage error unless the scan is unfinished, and was measured with these flags.
void check_resumable(const SavedScan& scan, const std::map<std::string, std::string>& flags);

// For each process of the new job, the rank that its host had. Throws a usage error for a host that had none.
std::vector<Rank> ranks_in_scan(const SavedScan& scan, const Fleet& job);

// Gives `survey`, whose fleet has the scan's ranks, what the scan had measured. The batch that was under way is left
// out, since its paths may be cut short, and so are failures that a dying rank may have caused. Throws a usage error if
// the rails differ.
void take_over(const SavedScan& scan, Survey& survey);

}  // namespace rackgauge::mesh
