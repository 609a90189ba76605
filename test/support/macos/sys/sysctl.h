// Stands in for macOS's sysctlbyname on Linux, with the name of the boot's id alone.
#pragma once

#include <stdio.h>
#include <string.h>

// The size includes the string's null. The parentheses get past as_macos.h, which hides procfs.
static inline int sysctlbyname(const char *name, void *value, size_t *size, void *new_value, size_t new_size) {
  enum { UUID_BYTES = 37 };
  if (strcmp(name, "kern.bootsessionuuid") != 0 || *size < UUID_BYTES) return -1;
  FILE *file = (fopen)("/proc/sys/kernel/random/boot_id", "re");
  if (!file) return -1;

  *size = UUID_BYTES;
  int result = fgets(value, UUID_BYTES, file) ? 0 : -1;
  (void)fclose(file);
  return result;
}
