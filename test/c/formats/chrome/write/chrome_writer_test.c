#include "formats/chrome/write/chrome_writer.h"

#include <errno.h>

#include "check.h"

static int files_opened;

// These stand in for libc's, so that jansson's visit to /dev/urandom shows. It then seeds itself from the clock.
int refuse_open(const char *path, int flags, ...) __asm__("open");
int refuse_open64(const char *path, int flags, ...) __asm__("open64");

int refuse_open(const char *path, int flags, ...) {
  files_opened++;
  errno = ENOENT;
  return -1;
}

int refuse_open64(const char *path, int flags, ...) { return refuse_open(path, flags); }

static void test_a_later_trace_does_not_have_to_seed_jansson(void) {
  struct writer_options options =
      writer_options_copy(&(struct writer_options){&chrome_format, .pid = 7, .process_name = TEXT("app")});
  int opened_before = files_opened;

  struct buffer out = {0};
  struct writer *writer = writer_new_at(&out, &options, 5);
  CHECK_EQ(opened_before, files_opened);
  buffer_append(&out, "", 1);
  CHECK(strstr(out.bytes, "\"origin_monotonic_ns\":5,"));

  writer_free(writer);
  buffer_free(&out);
  writer_options_free(&options);
}

int main(void) {
  RUN(test_a_later_trace_does_not_have_to_seed_jansson);
  return check_summary();
}
