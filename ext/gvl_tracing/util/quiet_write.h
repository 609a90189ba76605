// Writing that fails with EPIPE or EFBIG, and sends the program no SIGPIPE or SIGXFSZ.
#pragma once

#include <sys/types.h>

// As `write`, for a thread that blocks every signal.
ssize_t quiet_write(int fd, const void *bytes, size_t size);
