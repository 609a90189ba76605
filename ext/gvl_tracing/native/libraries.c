#include "native/libraries.h"

#include "native/snapshot.h"

#if NATIVE_STACKS_SUPPORTED
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#define LISTING_SPACING (20 * MILLISECOND)
#define OLDEST_LISTING (5 * SECOND) // Nothing else notices that a library has taken the place of anonymous code.
#define DELETED TEXT(" (deleted)")

enum { PAGE = 4096, PATH_LIMIT = 1024, MOST_ID_BYTES = 64, MOST_TABLE_BYTES = 64 * 1024 * 1024 };
enum { RELATIVE_INT32 = 0x1B }; // DW_EH_PE_pcrel | DW_EH_PE_sdata4, in which every linker writes eh_frame_ptr.

// The start of a library's file, where linkers put the program headers and the build id.
union first_page {
  Elf64_Ehdr header;
  unsigned char bytes[PAGE];
};

static bool read_whole(void *destination, uint64_t address, size_t size) {
  return own_memory_read(destination, address, size) == size;
}

static bool read_first_page(union first_page *page, uint64_t address) {
  const Elf64_Ehdr *header = &page->header;
  return read_whole(page, address, PAGE) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
         header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_phentsize == sizeof(Elf64_Phdr) &&
         header->e_phoff % sizeof(uint64_t) == 0 && header->e_phoff < PAGE &&
         header->e_phnum <= (PAGE - header->e_phoff) / sizeof(Elf64_Phdr);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH_SEGMENT(segment, page)                                                                                \
  for (const Elf64_Phdr *segment = (const void *)((page)->bytes + (page)->header.e_phoff),                             \
                        *last = segment + (page)->header.e_phnum;                                                      \
       segment < last; segment++)
// NOLINTEND(bugprone-macro-parentheses)

static uint32_t fingerprint_of(const union first_page *page) { return (uint32_t)crc32(0, page->bytes, PAGE); }

// ---- Listing

// A line of /proc/self/maps.
struct mapping {
  uint64_t start, end, offset, inode;
  char permissions[5];
  struct text path;
};

static bool parse_mapping(const char *line, struct mapping *mapping) {
  int path_at = 0;
  // NOLINTNEXTLINE(cert-err34-c): the kernel's numbers fit.
  if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping->start, &mapping->end,
             mapping->permissions, &mapping->offset, &mapping->inode, &path_at) != 5) {
    return false;
  }
  struct text path = {line + path_at, strcspn(line + path_at, "\n")};
  size_t kept = path.size - DELETED.size;
  if (path.size > DELETED.size && text_equal((struct text){path.bytes + kept, DELETED.size}, DELETED)) path.size = kept;
  mapping->path = path;
  return true;
}

// A segment of code may be several mappings, so the library takes the segment's range. It has no header if the file is
// no library, or is just being loaded or unloaded.
static struct library library_of(const struct mapping *code, uint64_t header) {
  union first_page page;
  if (!read_first_page(&page, header)) return (struct library){0};

  FOR_EACH_SEGMENT(segment, &page) {
    bool overlaps = code->offset < segment->p_offset + segment->p_filesz &&
                    segment->p_offset < code->offset + (code->end - code->start);
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || !overlaps) continue;
    if (segment->p_vaddr + segment->p_filesz > UINT32_MAX) break;

    uint64_t start = code->start + segment->p_offset - code->offset;
    return (struct library){start, start + segment->p_filesz, start - segment->p_vaddr, header,
                            .fingerprint = fingerprint_of(&page)};
  }
  return (struct library){0};
}

static bool are_same(const struct library *a, const struct library *b) {
  return a->start == b->start && a->header == b->header && a->fingerprint == b->fingerprint &&
         text_equal(a->path, b->path);
}

static void free_library(struct library *library) {
  text_free(&library->path);
  text_free(&library->build_id);
  text_free(&library->unwind_tables);
}

// A library that `before` has is moved from there, with all that has been learned about it. A new one may have been
// swapped for another since its mapping was read, so the next listing comes soon.
static void add(struct libraries *libraries, struct buffer *before, struct library found) {
  struct buffer *list = &libraries->list;
  FOR_EACH(struct library, listed, list) {
    if (are_same(listed, &found)) return;
  }
  if (!buffer_reserve(list, sizeof found)) return;

  FOR_EACH(struct library, known, before) {
    if (!are_same(known, &found)) continue;
    if (!found.header && found.end > known->end) known->seen_at = monotonic_now();
    known->end = found.end;
    buffer_append(list, known, sizeof *known);
    *known = (struct library){0};
    return;
  }
  struct text borrowed = found.path;
  found.path = (struct text){0};
  text_assign(&found.path, borrowed);
  found.seen_at = monotonic_now();
  buffer_append(list, &found, sizeof found);
  libraries->is_stale = true;
}

static void add_all(struct libraries *libraries, struct buffer *before, char *maps) {
  struct mapping mapping, file_start = {0};
  for (char *rest, *line = strtok_r(maps, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    if (!parse_mapping(line, &mapping)) continue;
    bool has_file = mapping.inode || text_equal(mapping.path, TEXT("[vdso]"));
    if (has_file && mapping.offset == 0) file_start = mapping;
    if (mapping.permissions[2] != 'x') continue;
    if (!has_file) add(libraries, before, (struct library){mapping.start, mapping.end, .path = ANONYMOUS_PATH});
    if (!has_file || mapping.inode != file_start.inode) continue;

    char path[PATH_LIMIT];
    struct library found = library_of(&mapping, file_start.start);
    found.path = (struct text){path, text_copy_valid(path, sizeof path, mapping.path)};
    if (found.header) add(libraries, before, found);
  }
}

// Without stdio, whose list of open files has a lock. The text ends with a NUL.
static bool read_mappings(struct buffer *text) {
  int descriptor = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;

  ssize_t size = 1;
  for (char *room; size > 0 && (room = buffer_reserve(text, PAGE));) {
    size = read(descriptor, room, PAGE);
    if (size > 0) text->size += (size_t)size;
  }
  close(descriptor);
  buffer_append(text, "", 1);
  return !text->failed;
}

bool libraries_need_listing(const struct libraries *libraries) {
  int64_t age = monotonic_now() - libraries->listed_at;
  return !libraries->listed_at || age >= (libraries->is_stale ? LISTING_SPACING : OLDEST_LISTING);
}

void libraries_list(struct libraries *libraries) {
  struct buffer maps = {0};
  struct libraries listed = {0};
  if (read_mappings(&maps)) add_all(&listed, &libraries->list, maps.bytes);
  buffer_free(&maps);
  libraries_free(libraries);
  *libraries = listed;
  libraries->listed_at = monotonic_now();
}

void libraries_free(struct libraries *libraries) {
  FOR_EACH(struct library, library, &libraries->list) free_library(library);
  buffer_free(&libraries->list);
  *libraries = (struct libraries){0};
}

// ---- Identity

static size_t padded(size_t size) { return (size + 3) & ~(size_t)3; }

static struct text find_build_id(const char *notes, size_t size) {
  for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
    Elf64_Nhdr note;
    memcpy(&note, notes + at, sizeof note);
    size_t name = at + sizeof note, id = name + padded(note.n_namesz);
    at = id + padded(note.n_descsz);
    bool is_id = note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= MOST_ID_BYTES && at <= size;
    if (is_id && text_equal((struct text){notes + name, note.n_namesz}, TEXT("GNU\0"))) {
      return (struct text){notes + id, note.n_descsz};
    }
  }
  return (struct text){0};
}

// Some toolchains, such as conda-forge's, write no build id.
static size_t format_checksum(char *text, size_t room, const struct library *library) {
  unsigned char chunk[16 * PAGE];
  uLong sum = 0;
  for (uint64_t at = library->start; at < library->end; at += sizeof chunk) {
    size_t size = library->end - at < sizeof chunk ? library->end - at : sizeof chunk;
    if (!read_whole(chunk, at, size)) return 0;
    sum = crc32(sum, chunk, (uInt)size);
  }
  return (size_t)snprintf(text, room, "crc32:%08lx", sum);
}

static void identify(struct library *library, const union first_page *page) {
  char notes[PAGE], text[2 * MOST_ID_BYTES + 1];
  size_t size = 0;
  FOR_EACH_SEGMENT(segment, page) {
    if (segment->p_type != PT_NOTE || size) continue;
    size_t wanted = segment->p_filesz < sizeof notes ? segment->p_filesz : sizeof notes;
    struct text id = find_build_id(notes, own_memory_read(notes, library->bias + segment->p_vaddr, wanted));
    for (size_t i = 0; i < id.size; i++) size += (size_t)snprintf(text + size, 3, "%02x", (uint8_t)id.bytes[i]);
  }
  if (!size) size = format_checksum(text, sizeof text, library);
  text_assign(&library->build_id, (struct text){text, size});
}

static bool is_still_loaded(struct library *library, int64_t at) {
  union first_page page;
  if (!library->header || library->verified_for == at) return true;
  if (!read_first_page(&page, library->header) || fingerprint_of(&page) != library->fingerprint) return false;

  if (!library->build_id.size) identify(library, &page);
  if (library->build_id.size) library->verified_for = at;
  return library->build_id.size;
}

struct library *libraries_find(struct libraries *libraries, uint64_t address, int64_t at) {
  FOR_EACH(struct library, library, &libraries->list) {
    if (address < library->start || address >= library->end) continue;
    if (library->seen_at > at) return NULL;
    if (is_still_loaded(library, at)) return library;
  }
  libraries->is_stale = true;
  return NULL;
}

struct frame library_frame(struct library *library, uint64_t address) {
  return (struct frame){library->build_id, library->path, library->header ? (uint32_t)(address - library->bias) : 0};
}

// ---- Unwind tables

struct tables_file {
  Elf64_Ehdr header;
  Elf64_Phdr code, index;
  char tables[];
};

// `index` is .eh_frame_hdr, which points to .eh_frame. Both lie in the segment `data`, in either order.
static void copy_tables(struct library *library, const Elf64_Ehdr *header, Elf64_Phdr index, const Elf64_Phdr *data) {
  struct {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t pointer;
  } head;
  if (!read_whole(&head, library->bias + index.p_vaddr, sizeof head) || head.pointer_encoding != RELATIVE_INT32) return;

  uint64_t frames = index.p_vaddr + sizeof head - sizeof head.pointer + (uint64_t)head.pointer;
  uint64_t from = (frames < index.p_vaddr ? frames : index.p_vaddr) & ~UINT64_C(7);
  size_t size = data->p_vaddr + data->p_filesz - from;
  struct tables_file *file = size <= MOST_TABLE_BYTES ? malloc(sizeof *file + size) : NULL;
  if (!file || !read_whole(file->tables, library->bias + from, size)) {
    free(file);
    return;
  }
  file->header = *header;
  file->header.e_type = ET_DYN;
  file->header.e_phoff = sizeof *header;
  file->header.e_phnum = 2;
  file->header.e_shoff = file->header.e_shnum = file->header.e_shstrndx = 0;
  file->code = (Elf64_Phdr){PT_LOAD, .p_vaddr = library->start - library->bias,
                            .p_memsz = library->end - library->start, .p_align = 1};
  file->index = index;
  file->index.p_offset = sizeof *file + index.p_vaddr - from;
  library->unwind_tables = (struct text){(const char *)file, sizeof *file + size};
}

struct text library_unwind_tables(struct library *library) {
  union first_page page;
  if (library->unwind_tables.size || !library->header || !read_first_page(&page, library->header) ||
      fingerprint_of(&page) != library->fingerprint) {
    return library->unwind_tables;
  }
  const Elf64_Phdr *index = NULL, *data = NULL;
  FOR_EACH_SEGMENT(segment, &page) {
    if (segment->p_type == PT_GNU_EH_FRAME) index = segment;
  }
  FOR_EACH_SEGMENT(segment, &page) {
    if (index && segment->p_type == PT_LOAD && index->p_vaddr - segment->p_vaddr < segment->p_filesz) data = segment;
  }
  if (data) copy_tables(library, &page.header, *index, data);
  return library->unwind_tables;
}
#else
bool libraries_need_listing(const struct libraries *libraries) { return false; }
void libraries_list(struct libraries *libraries) {}
struct library *libraries_find(struct libraries *libraries, uint64_t address, int64_t at) {
  return NULL;
}
struct frame library_frame(struct library *library, uint64_t address) {
  return (struct frame){0};
}
struct text library_unwind_tables(struct library *library) {
  return (struct text){0};
}
void libraries_free(struct libraries *libraries) {}
#endif
