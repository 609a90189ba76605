#include "sinks/flight/dump.h"

#include <stdlib.h>
#include <unistd.h>

#include "check.h"
#include "formats/chrome/write/chrome_writer.h"

enum { MAX_DUMPS = 16 };

static void write_dump(struct dump_folder *folder, int severity, char path[PATH_MAX]) {
  struct window window;
  window_init(&window, SECOND, 1 << 20, 0);
  window_take(&window, &(struct event){EVENT_BEGIN});

  struct writer_options options = {&chrome_format, .pid = 7};
  _Atomic uint64_t progress = 0;
  struct dump dump = {
      .writer_options = &options, .alert = {.limit = severity, .severity = severity}, .progress = &progress};
  CHECK(window_freeze(&window, 0, &dump.past));
  CHECK_EQ(0, dump_folder_write(folder, &dump, path));
  window_free(&window);
}

// Writes a dump for each digit, which is its severity; 0 is one that was asked for. In `expected`, a dot stands for a
// dump that has been deleted.
static bool keeps(size_t max_files, const char *severities, const char *expected) {
  char folder_path[] = "/tmp/gvl-dumps-XXXXXX", kept[MAX_DUMPS + 1] = {0};
  static char paths[MAX_DUMPS][PATH_MAX];
  struct dump_folder folder;
  if (!mkdtemp(folder_path) || dump_folder_init(&folder, folder_path, max_files) != 0) return false;

  for (size_t i = 0; severities[i]; i++) write_dump(&folder, severities[i] - '0', paths[i]);
  for (size_t i = 0; severities[i]; i++) kept[i] = (char)(unlink(paths[i]) == 0 ? severities[i] : '.');
  dump_folder_free(&folder);
  rmdir(folder_path);
  return strcmp(kept, expected) == 0;
}

static void test_small_stalls_do_not_push_out_the_worst(void) {
  CHECK(keeps(4, "19181111", ".9.8..11"));
  CHECK(keeps(2, "9000", "9..0"));
  CHECK(keeps(1, "191", ".9."));
}

static void test_equal_dumps_give_way_to_newer_ones(void) {
  CHECK(keeps(3, "22222", "..222"));
  CHECK(keeps(3, "00000", "..000"));
}

static void test_a_dump_that_was_asked_for_is_there_afterwards(void) { CHECK(keeps(1, "90", ".0")); }

int main(void) {
  RUN(test_small_stalls_do_not_push_out_the_worst);
  RUN(test_equal_dumps_give_way_to_newer_ones);
  RUN(test_a_dump_that_was_asked_for_is_there_afterwards);
  return check_summary();
}
