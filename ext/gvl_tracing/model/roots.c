#include "model/roots.h"

#include "model/attributes.h"
#include "model/event.h"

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

bool is_built_in_path(struct text path) {
  return !path.size || starts_with(path, TEXT("<internal:")) || text_equal(path, OMITTED_PATH);
}

// Only the part below the root is searched for "/gems/", because an application may itself live in such a folder.
bool is_application_path(const struct roots *roots, struct text path) {
  if (is_built_in_path(path) || is_under(path, roots->stdlib) || is_under(path, roots->tracer)) return false;

  if (is_under(path, roots->application)) path = after(path, roots->application.size);
  for (; path.size; path = after(path, 1)) {
    if (path.bytes[0] == '/' && starts_with(path, TEXT("/gems/"))) return false;
  }
  return true;
}

struct text relative_path(const struct roots *roots, struct text path) {
  return is_under(path, roots->application) ? after(path, roots->application.size + 1) : path;
}
