#include "model/enums.h"

#define ENUM_AS_TEXT(constant, name) {name, sizeof(name) - 1},

const struct text state_names[] = {STATE_TABLE(ENUM_AS_TEXT)};
const struct text reason_names[] = {REASON_TABLE(ENUM_AS_TEXT)};
const struct text gc_trigger_names[] = {GC_TRIGGER_TABLE(ENUM_AS_TEXT)};
const struct text gc_major_names[] = {GC_MAJOR_TABLE(ENUM_AS_TEXT)};
const struct text kind_names[] = {KIND_TABLE(ENUM_AS_TEXT)};
const struct text native_role_names[] = {NATIVE_ROLE_TABLE(ENUM_AS_TEXT)};
const struct text span_end_names[] = {SPAN_END_TABLE(ENUM_AS_TEXT)};
const struct text lock_action_names[] = {LOCK_ACTION_TABLE(ENUM_AS_TEXT)};
const struct text lock_kind_names[] = {LOCK_KIND_TABLE(ENUM_AS_TEXT)};
const struct text part_names[] = {PART_TABLE(ENUM_AS_TEXT)};
const struct text stamp_problem_names[] = {STAMP_PROBLEM_TABLE(ENUM_AS_TEXT)};

int enum_index(const struct text *names, int count, struct text name) {
  for (int i = 0; i < count; i++) {
    if (text_equal(names[i], name)) return i;
  }
  return 0;
}
