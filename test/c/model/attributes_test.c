#include "model/attributes.h"

#include "check.h"

enum { EXAMPLES = 5 };

static struct attribute example(int index) {
  const struct attribute examples[EXAMPLES] = {
      {TEXT("nothing"), ATTRIBUTE_NULL},
      {TEXT(""), ATTRIBUTE_BOOLEAN, .integer = 1},
      {TEXT("least"), ATTRIBUTE_INTEGER, .integer = INT64_MIN},
      {TEXT("ratio"), ATTRIBUTE_REAL, .real = -0.1},
      {TEXT("ké\0y"), ATTRIBUTE_STRING, .string = TEXT("va\0lue")},
  };
  return examples[index];
}

// Every prefix of a packed list, the whole included, yields just the attributes that are in it entirely.
static void test_whole_attributes_come_back_as_they_went_in(void) {
  struct buffer packed = {0};
  size_t ends[EXAMPLES], end = 0;
  for (int i = 0; i < EXAMPLES; i++) {
    struct attribute attribute = example(i);
    attributes_append(&packed, &attribute);
    ends[i] = end += attributes_packed_size(&attribute);
    CHECK_EQ(end, packed.size);
  }

  for (size_t size = 0; size <= packed.size; size++) {
    struct text rest = {packed.bytes, size};
    struct attribute read = {0};
    for (int i = 0; i < EXAMPLES && ends[i] <= size; i++) {
      CHECK(attributes_next(&rest, &read));
      CHECK(text_equal(example(i).key, read.key));
      CHECK_EQ(example(i).type, read.type);
      CHECK_EQ(example(i).integer, read.integer);
      CHECK(text_equal(example(i).string, read.string));
    }
    CHECK(!attributes_next(&rest, &read));
  }
  buffer_free(&packed);
}

int main(void) {
  RUN(test_whole_attributes_come_back_as_they_went_in);
  return check_summary();
}
