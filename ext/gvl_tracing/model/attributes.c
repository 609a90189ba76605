#include "model/attributes.h"

// Followed by the key and the string. Unaligned, so always copied.
struct packed_head {
  int64_t number;
  uint32_t string_size;
  uint16_t key_size, type;
};

size_t attributes_packed_size(const struct attribute *attribute) {
  return sizeof(struct packed_head) + attribute->key.size + attribute->string.size;
}

void attributes_append(struct buffer *packed, const struct attribute *attribute) {
  struct packed_head head = {attribute->integer, (uint32_t)attribute->string.size, (uint16_t)attribute->key.size,
                             (uint16_t)attribute->type};
  if (!buffer_reserve(packed, attributes_packed_size(attribute))) return;

  buffer_append(packed, &head, sizeof head);
  buffer_append(packed, attribute->key.bytes, head.key_size);
  buffer_append(packed, attribute->string.bytes, head.string_size);
}

bool attributes_next(struct text *packed, struct attribute *attribute) {
  struct packed_head head;
  if (packed->size < sizeof head) return false;
  memcpy(&head, packed->bytes, sizeof head);
  size_t size = sizeof head + head.key_size + head.string_size;
  if (packed->size < size) return false;

  const char *key = packed->bytes + sizeof head;
  *attribute = (struct attribute){.key = {key, head.key_size},
                                  .type = (enum attribute_type)head.type,
                                  .integer = head.number,
                                  .string = {key + head.key_size, head.string_size}};
  *packed = (struct text){packed->bytes + size, packed->size - size};
  return true;
}
