#include "model/enums.h"

#define WORD_AS_TEXT(constant, word) {word, sizeof(word) - 1},

const struct text state_words[] = {STATE_TABLE(WORD_AS_TEXT)};
const struct text reason_words[] = {REASON_TABLE(WORD_AS_TEXT)};
const struct text gc_trigger_words[] = {GC_TRIGGER_TABLE(WORD_AS_TEXT)};
const struct text gc_major_words[] = {GC_MAJOR_TABLE(WORD_AS_TEXT)};
const struct text kind_words[] = {KIND_TABLE(WORD_AS_TEXT)};
const struct text span_end_words[] = {SPAN_END_TABLE(WORD_AS_TEXT)};

int word_index(const struct text *words, int count, struct text word) {
  for (int i = 0; i < count; i++) {
    if (text_equal(words[i], word)) return i;
  }
  return 0;
}
