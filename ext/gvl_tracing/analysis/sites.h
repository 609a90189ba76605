// Says where in the program a sample was taken, in the words that a report uses.
//
// The location is the innermost line of the application's own code, else the innermost Ruby line. Of a late sample,
// only what is certain is kept: the frames on top that are C's or Ruby's own are dropped, and so is the next one's
// line.
#pragma once

#include "analysis/summary.h"

// Folders, from a process's metadata, which they point into. Any may be empty.
struct roots {
  struct text application, stdlib, tracer;
};

struct roots roots_of(struct text metadata);

// Returns an id in the summary's `sites`. Past its limits a site loses its stack, and at last becomes 0.
uint32_t sites_add(struct summary *summary, const struct roots *roots, const struct sample *sample);

// The same, for a site whose parts are in the summary already.
uint32_t sites_add_key(struct summary *summary, struct site_key site);
