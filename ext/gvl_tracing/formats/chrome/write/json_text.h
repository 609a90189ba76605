// Writes users' text as JSON. All escaping is jansson's. Failures set the buffer's `failed`.
#pragma once

#include "util/intern.h"

// jansson seeds its hash function at first use, and other callers spin until that is done: for ever, in a child that
// was forked meanwhile. So call this where no fork can overlap it, before an OS thread may write JSON.
void json_text_prepare(void);

void json_text_append_string(struct buffer *out, struct text string);

// Writes packed attributes (model/attributes.h) as an object. A real reads back exactly, and has at most 19 decimals.
void json_text_append_attributes(struct buffer *out, struct text packed);

// Remembers how recent strings were written, since jansson takes many times as long as the rest of a JSON event.
// All zeroes is an empty cache.
struct json_text_cache {
  struct intern strings;
  struct buffer ends, written; // String number N is written[ends[N - 1]...ends[N]].
};

typedef void json_text_appender(struct buffer *out, struct text text);

// `append` is one of the two above, and always the same for one cache.
void json_text_append_cached(struct buffer *out, struct json_text_cache *cache, json_text_appender *append,
                             struct text string);
void json_text_cache_clear(struct json_text_cache *cache);
