#include "cruby/stacks.h"

#include <limits.h>

#include "cruby/ruby_text.h"
#include "model/roots.h"

enum { KEPT_FROM_APPLICATION = 64, RECENT_FRAMES = 61, FIRST_FRAMES = 12 };

// A helper process may read the roots while they change. They point into fixed arrays, so it can only misjudge a frame.
static struct {
  struct roots roots;
  char application[PATH_MAX], stdlib[PATH_MAX], tracer[PATH_MAX];
} folders;

static struct text keep(char room[PATH_MAX], struct text folder) {
  return (struct text){room, text_copy_valid(room, PATH_MAX, folder)};
}

void stacks_set_roots(struct text metadata) {
  struct roots roots = roots_of(metadata);
  folders.roots = (struct roots){keep(folders.application, roots.application), keep(folders.stdlib, roots.stdlib),
                                 keep(folders.tracer, roots.tracer)};
}

// Evaluated code has no absolute path.
VALUE frame_path(VALUE frame) {
  VALUE path = rb_profile_frame_path(frame);
  VALUE absolute = NIL_P(path) ? Qnil : rb_profile_frame_absolute_path(frame);
  return NIL_P(absolute) ? path : absolute;
}

// Returns the depth if there is none. A deep stack repeats a few frames, so most are passed over by their address.
static int find_application_frame(const struct whole_stack *whole) {
  VALUE recent[RECENT_FRAMES] = {0};
  for (int i = 0; i < whole->depth; i++) {
    VALUE frame = whole->frames[i];
    if (recent[frame % RECENT_FRAMES] == frame) continue;
    recent[frame % RECENT_FRAMES] = frame;
    if (is_application_path(&folders.roots, ruby_text_bytes(frame_path(frame)))) return i;
  }
  return whole->depth;
}

// Appends the frames from `first` on until the stack is `depth` deep, where the last stands for any that are left.
static void append_frames(struct captured_stack *stack, const struct whole_stack *whole, int first, int depth) {
  int left = whole->depth - first, room = depth - stack->depth;
  int count = left <= room ? left : room - 1;
  memcpy(stack->frames + stack->depth, whole->frames + first, (size_t)count * sizeof *stack->frames);
  memcpy(stack->lines + stack->depth, whole->lines + first, (size_t)count * sizeof *stack->lines);
  stack->depth += count;
  if (count == left) return;

  stack->frames[stack->depth] = INT2FIX(OMITTED_FRAMES);
  stack->lines[stack->depth++] = 0;
}

void stack_shorten(const struct whole_stack *whole, struct captured_stack *stack) {
  int application = whole->depth > CAPTURED_DEPTH ? find_application_frame(whole) : 0;
  bool would_be_lost = application >= CAPTURED_DEPTH - 1 && application < whole->depth;
  stack->depth = 0;
  if (would_be_lost) append_frames(stack, whole, 0, CAPTURED_DEPTH - KEPT_FROM_APPLICATION);
  append_frames(stack, whole, would_be_lost ? application - 1 : 0, CAPTURED_DEPTH); // With the method that it called.
}

// Into room that is the main Ractor's holder's.
static const struct whole_stack *take_own(int depth) {
  static struct whole_stack whole;
  whole.depth = rb_profile_frames(0, depth, whole.frames, whole.lines);
  return &whole;
}

void stack_take(struct captured_stack *stack) { stack_shorten(take_own(WHOLE_STACK_DEPTH), stack); }

static int find_frame_that_locks(const struct whole_stack *whole) {
  const struct text monitor = TEXT("/monitor.rb");
  for (int i = 0; i < whole->depth; i++) {
    struct text path = ruby_text_bytes(frame_path(whole->frames[i]));
    bool is_monitor = path.size >= monitor.size &&
                      text_equal((struct text){path.bytes + path.size - monitor.size, monitor.size}, monitor);
    if (!is_built_in_path(path) && !(is_monitor && !is_application_path(&folders.roots, path))) return i;
  }
  return whole->depth;
}

// The line is mostly near the top, and each frame costs time under the scheduler's lock.
size_t stack_copy_line(char *destination, size_t room, enum stack_line which) {
  if (which == LINE_NONE) return 0;
  const struct whole_stack *whole = take_own(FIRST_FRAMES);
  int index = which == LINE_THAT_LOCKS ? find_frame_that_locks(whole) : find_application_frame(whole);
  if (index == FIRST_FRAMES && which != LINE_THAT_LOCKS)
    index = find_application_frame(whole = take_own(STACK_MAX_DEPTH));
  if (index == whole->depth && which == LINE_TO_SHOW) index = find_frame_that_locks(whole);
  if (index == whole->depth) return 0;

  char line[16];
  size_t line_size = whole->lines[index] > 0 ? (size_t)snprintf(line, sizeof line, ":%d", whole->lines[index]) : 0;
  size_t size = text_copy_valid(destination, room - line_size, ruby_text_bytes(frame_path(whole->frames[index])));
  memcpy(destination + size, line, line_size);
  return size + line_size;
}

void stack_add_top_line(struct captured_stack *stack) {
  if (stack->depth > 0 && !stack->lines[0] && !stack_ends_in_c_method(stack)) stack->lines[0] = rb_sourceline();
}

int stack_blocking_frame(const struct captured_stack *stack) {
  int index = 0;
  while (index + 1 < stack->depth && !FIXNUM_P(stack->frames[index + 1]) && NIL_P(frame_path(stack->frames[index + 1])))
    index++;
  return index;
}

void stack_mark(const struct captured_stack *stack) {
  for (int i = 0; i < stack->depth; i++) rb_gc_mark(stack->frames[i]);
}
