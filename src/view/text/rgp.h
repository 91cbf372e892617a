// The text of the `rgp` commands and of `trace rgp`.
#pragma once

#include "result/rgp.h"
#include "view/text/terminal.h"

namespace rackgauge {

void print(const RgpInfoResult& result, Terminal& terminal);
void print(const RgpCheckResult& result, Terminal& terminal);
void print(const RgpRepairResult& result, Terminal& terminal);
void print(const RgpExportResult& result, Terminal& terminal);
void print(const RgpPackResult& result, Terminal& terminal);
void print(const TraceRgpResult& result, Terminal& terminal);
// No command prints these two, so they are only counted.
void print(const RgpDispatchesResult& result, Terminal& terminal);
void print(const RgpWavesResult& result, Terminal& terminal);

}  // namespace rackgauge
