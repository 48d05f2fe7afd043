// The report of what was never freed.
#pragma once

namespace umf::leak_report {

// Has the report written when the process exits.
void arm();

// Writes it to standard error, if it is armed, and disarms it.
void write();

} // namespace umf::leak_report
