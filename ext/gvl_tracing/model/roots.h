// The one rule for which frames are the application's own.
#pragma once

#include "util/text.h"

// Folders named in a process's metadata. The texts point into it. Any may be empty.
struct roots {
  struct text application, stdlib, tracer;
};

struct roots roots_of(struct text metadata);

// Whether a frame's path is that of a method in C, of Ruby's own Ruby code, or of a frame that is no method.
bool is_built_in_path(struct text path);

// Whether a frame's path is the application's own: not Ruby's, a gem's or this tracer's.
bool is_application_path(const struct roots *roots, struct text path);

// The path from the application's folder, if it is under that.
struct text relative_path(const struct roots *roots, struct text path);
