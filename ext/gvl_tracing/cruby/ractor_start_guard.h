// Keeps the GC hooks away from Ractors that are starting, where GC_HOOKS_CRASH_NEW_RACTORS. Nothing tells when a start
// is over, and any Ractor may start another, so the hooks are suspended for as long as other Ractors live.
#pragma once

void ractor_start_guard_init(void);

// Lets the hooks back if the main Ractor is alone again. For its threads, where Ruby methods may be called.
void ractor_start_guard_reconsider(void);
