// Switches the recorder and every hook on and off, to match what the tracer's users need. Only the binding includes it.
//
// Unless it says otherwise, a function is for the main Ractor's holder. None lets go of the GVL, so each is atomic to
// Ruby code.
#pragma once

#include "cruby/tracer.h"

// Initializes all of cruby/.
void tracer_init(void);

// Keeps the recorder running, and starts it and the hooks if need be. Returns 0 or an errno; `*started` tells whether
// this is a new recording. With `patch`, a new one is armed through the patch points, if they can be patched.
int tracer_retain(size_t ring_bytes, bool patch, bool *started);
void tracer_release(void);

// Counts a user of the feature in (+1) or out (-1). tracer_sync_hooks then acts on it.
void tracer_count_feature(enum feature feature, int change);

// Turns FEATURE_PROBES on or off at once. It may be repeated, so callers that race need no lock.
void tracer_keep_probes(bool keep);

// Turns hooks on and off to match the features in use, and clears up after a recording that has ended.
void tracer_sync_hooks(void);
