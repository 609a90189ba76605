#include "util/standard_error.h"

#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/quiet_write.h"

enum { WARNING_ROOM = PATH_MAX + 1024 };

bool standard_error_is_ready(int milliseconds) {
  return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, milliseconds) > 0;
}

bool standard_error_is_captured(uint64_t log_inode) {
  struct stat status;
  if (!log_inode || fstat(STDERR_FILENO, &status) != 0) return false;
  return (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) && status.st_ino != log_inode;
}

void standard_error_write_line(struct buffer *line) {
  buffer_append_text(line, TEXT("\n"));
  if (!line->failed) quiet_write(STDERR_FILENO, line->bytes, line->size); // A failure has nowhere to be reported.
}

// Returns the size of the character that `text` begins with if it is unprintable, and otherwise 0. The set is that of
// Terminal::UNPRINTABLE.
static size_t unprintable_size(struct text text, unsigned *code) {
  const uint8_t *bytes = (const uint8_t *)text.bytes;
  if (bytes[0] < 0x80) {
    *code = bytes[0];
    return *code < ' ' || *code == 0x7F ? 1 : 0;
  }
  if (bytes[0] == 0xC2 && text.size >= 2) {
    *code = bytes[1];
    return *code <= 0x9F ? 2 : 0;
  }
  if (bytes[0] != 0xE2 || text.size < 3) return 0;

  *code = 0x2000 | (bytes[1] & 0x3FU) << 6 | (bytes[2] & 0x3FU);
  return (*code >= 0x2028 && *code <= 0x202E) || (*code >= 0x2066 && *code <= 0x2069) ? 3 : 0;
}

void standard_error_append_printable(struct buffer *line, struct text text) {
  while (text.size) {
    unsigned code;
    size_t size = unprintable_size(text, &code);
    if (!size) {
      size = 1;
      buffer_append(line, text.bytes, size);
    } else if (code == '\n') {
      buffer_append_text(line, TEXT("\\n"));
    } else {
      char escape[sizeof "\\uFFFF"];
      (void)snprintf(escape, sizeof escape, "\\u%04X", code & 0xFFFF);
      buffer_append_text(line, text_of(escape));
    }
    text = (struct text){text.bytes + size, text.size - size};
  }
}

void standard_error_warn(const char *format, ...) {
  char message[WARNING_ROOM];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);

  struct buffer line = {0};
  buffer_append_text(&line, TEXT("gvl-tracing: "));
  standard_error_append_printable(&line, text_of(message));
  if (standard_error_is_ready(0)) standard_error_write_line(&line);
  buffer_free(&line);
}
