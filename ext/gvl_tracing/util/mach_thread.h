// What macOS tells of any thread of the process: its CPU times and its run state.
#pragma once

#include <mach/mach.h>
#include <stdbool.h>

// Returns false once the thread has ended.
static inline bool mach_thread_read(mach_port_t thread, thread_basic_info_data_t *info) {
  mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
  return thread_info(thread, THREAD_BASIC_INFO, (thread_info_t)info, &count) == KERN_SUCCESS;
}
