#include "analysis/sites.h"

#include <stdio.h>

static bool starts_in_kernel(struct stack stack) {
  return stack.depth && text_equal(stack.frames[0].path, KERNEL_PATH);
}

static const struct frame *located_frame(const struct roots *roots, struct stack stack) {
  const struct frame *innermost = NULL;
  for (const struct frame *frame = stack.frames; frame < stack.frames + stack.depth; frame++) {
    if (is_application_path(roots, frame->path)) return frame;
    if (!innermost && frame->path.size && !text_equal(frame->path, OMITTED_PATH)) innermost = frame;
  }
  return innermost;
}

static uint32_t add_location(struct summary *summary, const struct roots *roots, const struct frame *frame) {
  if (!frame) return 0;
  struct buffer text = {0};
  buffer_append_text(&text, relative_path(roots, frame->path));
  char line[16];
  if (frame->line) buffer_append(&text, line, (size_t)snprintf(line, sizeof line, ":%u", (unsigned)frame->line));

  uint32_t id = text.failed ? 0 : summary_add_string(summary, buffer_text(&text));
  buffer_free(&text);
  return id;
}

static uint32_t built_in_depth(struct stack stack) {
  uint32_t depth = 0;
  while (depth < stack.depth && is_built_in_path(stack.frames[depth].path)) depth++;
  return depth;
}

// Any frame of a late sample may have been entered after the call, so it names no code. Its stack is kept for profiles,
// under a frame that says so. `code` is the stack without the kernel's frame, which is certain.
static uint32_t add_late_site(struct summary *summary, const struct roots *roots, struct stack stack,
                              struct stack code) {
  uint32_t kernel = stack.depth - code.depth, dropped = built_in_depth(code), kept = code.depth - dropped;
  if (kept > STACK_MAX_DEPTH - kernel - 1) kept = STACK_MAX_DEPTH - kernel - 1;
  struct frame frames[STACK_MAX_DEPTH];
  frames[0] = stack.frames[0];
  frames[kernel] = (struct frame){LATE_METHOD, LATE_PATH};
  memcpy(frames + kernel + 1, code.frames + dropped, kept * sizeof *frames);

  struct site_key site = {summary_add_stack(summary, (struct stack){frames, kernel + 1 + kept})};
  site.noticed_at = add_location(summary, roots, located_frame(roots, code));
  return summary_add_site(summary, site);
}

uint32_t sites_add(struct summary *summary, const struct roots *roots, const struct sample *sample) {
  struct stack stack = sample->stack;
  if (stack.depth > STACK_MAX_DEPTH) stack.depth = STACK_MAX_DEPTH;

  // The kernel's frame stays in the stack, but is neither method nor location.
  uint32_t kernel = starts_in_kernel(stack);
  struct stack code = {stack.frames + kernel, stack.depth - kernel};
  if (sample->late && code.depth) return add_late_site(summary, roots, stack, code);

  struct site_key site = {0};
  if (code.depth) {
    const struct frame *located = located_frame(roots, code);
    site.method = summary_add_string(summary, code.frames->method);
    site.location = add_location(summary, roots, located);
    if (located && located > code.frames) site.callee = summary_add_string(summary, located[-1].method);
  }
  if (stack.depth) site.stack = summary_add_stack(summary, stack);
  return summary_add_site(summary, site);
}
