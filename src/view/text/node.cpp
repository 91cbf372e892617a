#include "view/text/node.h"

#include "view/text/print.h"

namespace rackgauge {

void print(const NodeResult& result, Terminal& terminal) {
  terminal.print(judgement_text(result, result.outcome_reason, terminal.style));
}

}  // namespace rackgauge
