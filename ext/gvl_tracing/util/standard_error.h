// Lines on descriptor 2, from OS threads, which cannot use Ruby's $stderr.
#pragma once

#include <stdint.h>

#include "util/buffer.h"

// Whether a line can be written without blocking. Waits at most `milliseconds` for that.
bool standard_error_is_ready(int milliseconds);

// Whether a pipe or a socket has replaced the file with this inode: that is a parent capturing its child's output,
// whereas another file is a reopened log. False for an inode of 0.
bool standard_error_is_captured(uint64_t log_inode);

// Writes the text and a line break in one call, so that other writers cannot split the line. May block.
void standard_error_write_line(struct buffer *line);

// Appends UTF-8 text with every character that could steer a terminal or break a line escaped, as in `\n` or `\u202E`.
void standard_error_append_printable(struct buffer *line, struct text text);

// Writes "gvl-tracing: " and the message, unless that would block.
__attribute__((format(printf, 1, 2))) void standard_error_warn(const char *format, ...);
