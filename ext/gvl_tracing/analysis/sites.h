// Says where in the program a sample was taken, as a report shows it.
//
// The location is the innermost line of the application's own code, else the innermost Ruby line. The callee is
// the method that this line called. A late sample has none of these, only the location at which it was noticed.
#pragma once

#include "analysis/summary.h"
#include "model/roots.h"

// Adds the sample's site to the summary, and returns its id, as summary_add_site does.
uint32_t sites_add(struct summary *summary, const struct roots *roots, const struct sample *sample);
