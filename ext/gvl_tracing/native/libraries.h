// Which library has the code at an address of this process.
//
// All that it knows comes from /proc/self/maps and from copies of the libraries' own memory. It opens no library's
// file, which may have been deleted or replaced, and takes none of the loader's locks, which a fork could leave held.
//
// A library can be unloaded, and another loaded in its place, between a snapshot and its unwinding. So a library
// answers only for a snapshot that was taken after it was first seen, and only while its first page is unchanged.
//
// All zeroes is an empty list. It belongs to one thread at a time.
#pragma once

#include <stdint.h>

#include "model/event.h"

struct library {
  uint64_t start, end; // Of its code.
  uint64_t bias;       // What loading added to the addresses in its file.
  uint64_t header;     // Where its ELF header is; 0 for code that has no file, such as a JIT's.
  struct text path;    // Owned, like the next two.
  struct text build_id;
  struct text unwind_tables; // See library_unwind_tables.
  uint32_t fingerprint;
  int64_t seen_at, verified_for;
};

struct libraries {
  struct buffer list; // Of struct library.
  int64_t listed_at;
  bool is_stale; // Since `listed_at` a search has failed, or that listing found something new.
};

// True if the list may be out of date, but at most 50 times a second.
bool libraries_need_listing(const struct libraries *libraries);

// Pointers to libraries, and to their texts, are invalid afterwards.
void libraries_list(struct libraries *libraries);

// The library that had this address at the monotonic time `at`, or NULL if that is not certain.
struct library *libraries_find(struct libraries *libraries, uint64_t address, int64_t at);

// As in struct native_sample. Its texts are the library's.
struct frame library_frame(struct library *library, uint64_t address);

// A small ELF file that has only a copy of the library's unwind tables, and whose first segment begins at `start`.
// Empty if there are none. It lasts as long as the library.
struct text library_unwind_tables(struct library *library);

// The list is then empty.
void libraries_free(struct libraries *libraries);
