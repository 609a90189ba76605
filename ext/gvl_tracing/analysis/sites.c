#include "analysis/sites.h"

#include <stdio.h>

#include "model/attributes.h"

struct roots roots_of(struct text metadata) {
  struct roots roots = {0};
  for (struct attribute attribute; attributes_next(&metadata, &attribute);) {
    if (text_equal(attribute.key, TEXT("root"))) roots.application = attribute.string;
    if (text_equal(attribute.key, TEXT("stdlib"))) roots.stdlib = attribute.string;
    if (text_equal(attribute.key, TEXT("tracer"))) roots.tracer = attribute.string;
  }
  return roots;
}

static bool starts_with(struct text text, struct text prefix) {
  return text.size >= prefix.size && text_equal((struct text){text.bytes, prefix.size}, prefix);
}

static struct text after(struct text text, size_t size) { return (struct text){text.bytes + size, text.size - size}; }

static bool is_under(struct text path, struct text folder) {
  return folder.size && starts_with(path, folder) && starts_with(after(path, folder.size), TEXT("/"));
}

static bool is_built_in(struct text path) { return !path.size || starts_with(path, TEXT("<internal:")); }

static bool starts_in_kernel(struct stack stack) {
  return stack.depth && text_equal(stack.frames[0].path, KERNEL_PATH);
}

// Only the part below the root is searched for "/gems/", because an application may itself live in such a folder.
bool is_application_path(const struct roots *roots, struct text path) {
  if (is_built_in(path) || is_under(path, roots->stdlib) || is_under(path, roots->tracer)) return false;

  if (is_under(path, roots->application)) path = after(path, roots->application.size);
  for (; path.size; path = after(path, 1)) {
    if (path.bytes[0] == '/' && starts_with(path, TEXT("/gems/"))) return false;
  }
  return true;
}

static const struct frame *located_frame(const struct roots *roots, struct stack stack) {
  const struct frame *innermost = NULL;
  for (const struct frame *frame = stack.frames; frame < stack.frames + stack.depth; frame++) {
    if (is_application_path(roots, frame->path)) return frame;
    if (!innermost && frame->path.size) innermost = frame;
  }
  return innermost;
}

static void append_location(struct buffer *text, const struct roots *roots, const struct frame *frame) {
  bool relative = is_under(frame->path, roots->application);
  buffer_append_text(text, after(frame->path, relative ? roots->application.size + 1 : 0));

  char line[16];
  if (frame->line) buffer_append(text, line, (size_t)snprintf(line, sizeof line, ":%u", (unsigned)frame->line));
}

// Adds "METHOD at LOCATION", or whichever part there is.
static uint32_t add_place(struct summary *summary, const struct roots *roots, struct text method,
                          const struct frame *frame) {
  struct buffer text = {0};
  buffer_append_text(&text, method);
  if (method.size && frame) buffer_append_text(&text, TEXT(" at "));
  if (frame) append_location(&text, roots, frame);

  uint32_t id = text.failed ? 0 : summary_add_string(summary, buffer_text(&text));
  buffer_free(&text);
  return id;
}

static uint32_t built_in_depth(struct stack stack) {
  uint32_t depth = 0;
  while (depth < stack.depth && is_built_in(stack.frames[depth].path)) depth++;
  return depth;
}

// A C method that has blocked may call others before the request is noticed, as when it raises. So of the C frames on
// top, or under one Ruby frame that has only just been entered, only the outermost is certain to contain the blocking.
static const struct frame *blocking_frame(struct stack stack) {
  const struct frame *frame = stack.frames;
  while (frame + 1 < stack.frames + stack.depth && !frame[1].path.size) frame++;
  return frame;
}

uint32_t sites_add(struct summary *summary, const struct roots *roots, const struct sample *sample) {
  struct site_key site = {0};
  struct stack stack = sample->stack;
  if (stack.depth > STACK_MAX_DEPTH) stack.depth = STACK_MAX_DEPTH;

  // The kernel's frame is certain even in a late sample. It stays in the stack, but is neither method nor location.
  struct frame certain[STACK_MAX_DEPTH];
  uint32_t kernel = starts_in_kernel(stack);
  struct stack code = {stack.frames + kernel, stack.depth - kernel};
  if (sample->late && code.depth) {
    uint32_t dropped = built_in_depth(code);
    site.noticed_at =
        add_place(summary, roots, code.frames[0].method, dropped < code.depth ? &code.frames[dropped] : NULL);
    certain[0] = stack.frames[0];
    memcpy(certain + kernel, code.frames + dropped, (code.depth - dropped) * sizeof *certain);
    certain[kernel].line = 0;
    code = (struct stack){certain + kernel, code.depth - dropped};
    stack = (struct stack){certain, kernel + code.depth};
  }
  if (code.depth) {
    const struct frame *located = located_frame(roots, code);
    site.method = summary_add_string(summary, (kernel && !sample->late ? blocking_frame(code) : code.frames)->method);
    site.location = add_place(summary, roots, TEXT(""), located);
    if (located && located > code.frames) site.callee = summary_add_string(summary, located[-1].method);
  }
  if (stack.depth) site.stack = summary_add_stack(summary, stack);
  return summary_add_site(summary, site);
}
