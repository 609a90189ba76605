#include "native/libdw.h"

#include <dlfcn.h>
#include <string.h>

static bool find(void *library, const char *name, void *function) {
  void *address = dlsym(library, name);
  memcpy(function, &address, sizeof address);
  return address;
}

const struct libdw *libdw_load(void) {
  static struct libdw functions;
  static bool loaded;
  if (loaded) return &functions;

  void *library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
#define FIND(result, name, ...) &&find(library, #name, &functions.name)
  loaded = library LIBDW_FUNCTIONS(FIND);
  return loaded ? &functions : NULL;
}
