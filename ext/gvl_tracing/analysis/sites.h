// Says where in the program a sample was taken, as a report shows it.
//
// The location is the innermost line of the application's own code, else the innermost Ruby line. The callee is
// the method that this line called. Of a late sample, only what is certain is kept: the frames on top that are C's or
// Ruby's own are dropped, and so is the next one's line.
#pragma once

#include "analysis/summary.h"

// Folders named in a process's metadata. The texts point into it. Any may be empty.
struct roots {
  struct text application, stdlib, tracer;
};

struct roots roots_of(struct text metadata);

// Whether a frame's path is the application's own: not Ruby's, a gem's or this tracer's.
bool is_application_path(const struct roots *roots, struct text path);

// Adds the sample's site to the summary, and returns its id, as summary_add_site does.
uint32_t sites_add(struct summary *summary, const struct roots *roots, const struct sample *sample);
