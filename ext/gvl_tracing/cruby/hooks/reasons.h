// Tells why a thread lets go of the GVL, from the method that it is in. Nothing here allocates, so hooks may call it.
#pragma once

#include "cruby/versions.h"

void reasons_init(void);

// For SUSPENDED. `in_vm` is false inside a native call's blocking region.
enum reason reason_for_suspension(bool in_vm);

// For STARTED, on the creator: whether the new thread is a new Ractor's first.
bool caller_is_creating_ractor(void);
