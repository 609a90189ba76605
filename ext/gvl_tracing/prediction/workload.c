#include "prediction/workload.h"

#include <stdlib.h>

enum { SPAN_NAME_BYTES = 1 << 20, RESOURCE_NAME_BYTES = 64 << 10 };

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct workload *workload_new(size_t step_limit) {
  struct workload *workload = malloc(sizeof *workload);
  if (!workload) return NULL;

  *workload = (struct workload){step_limit, .span_names = {SPAN_NAME_BYTES}, .resource_names = {RESOURCE_NAME_BYTES},
                                .began = INT64_MAX, .ended = INT64_MIN};
  return workload;
}

// Scripts are in the order of collection, so the order is the same with any qsort.
static int by_arrival(const void *left, const void *right) {
  const struct recorded_request *a = left, *b = right;
  return a->arrival != b->arrival ? COMPARE(a->arrival, b->arrival) : COMPARE(a->script.first, b->script.first);
}

void workload_finish(struct workload *workload) {
  workload->too_large |= workload->requests.failed || workload->steps.failed || workload->backgrounds.failed;
  if (workload->too_large) {
    buffer_free(&workload->requests);
    buffer_free(&workload->steps);
    buffer_free(&workload->backgrounds);
  }
  if (workload->requests.size)
    qsort(workload->requests.bytes, workload_count(workload), sizeof(struct recorded_request), by_arrival);
}

void workload_free(struct workload *workload) {
  if (!workload) return;

  buffer_free(&workload->requests);
  buffer_free(&workload->steps);
  buffer_free(&workload->resources);
  buffer_free(&workload->backgrounds);
  intern_clear(&workload->span_names);
  intern_clear(&workload->resource_names);
  distribution_free(&workload->lead);
  distribution_free(&workload->dispatcher_holds);
  free(workload);
}

uint32_t workload_add_resource(struct workload *workload, struct text name, struct resource resource) {
  if (!buffer_reserve(&workload->resources, sizeof resource)) return 0;

  uint32_t known = workload->resource_names.count, id = intern_add(&workload->resource_names, name);
  if (id > known) buffer_append(&workload->resources, &resource, sizeof resource);
  return id;
}

// ---- Figures

static int by_time(const void *left, const void *right) {
  return COMPARE(((const struct named_latency *)left)->time, ((const struct named_latency *)right)->time);
}

static int by_name_and_time(const void *left, const void *right) {
  const struct named_latency *a = left, *b = right;
  return a->name != b->name ? COMPARE(a->name, b->name) : by_time(a, b);
}

// Percentiles are by nearest rank.
static void append_row(struct buffer *rows, const struct named_latency *sorted, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += (double)sorted[i].time;
  struct latency_row row = {sorted->name, count, (int64_t)(sum / (double)count), sorted[(count + 1) / 2 - 1].time,
                            sorted[(count * 99 + 99) / 100 - 1].time};
  buffer_append(rows, &row, sizeof row);
}

void latency_rows(struct named_latency *latencies, size_t count, struct buffer *rows) {
  if (!count) return;
  qsort(latencies, count, sizeof *latencies, by_time);
  append_row(rows, latencies, count);

  qsort(latencies, count, sizeof *latencies, by_name_and_time);
  for (size_t from = 0, to = 0; from < count; from = to) {
    while (to < count && latencies[to].name == latencies[from].name) to++;
    append_row(rows, latencies + from, to - from);
  }
}

double workload_arriving(const struct workload *workload) {
  size_t count = workload_count(workload);
  return count ? (double)workload_request(workload, count - 1)->arrival - (double)workload_request(workload, 0)->arrival
               : 0;
}

static double irregularity(const struct workload *workload, double mean_gap) {
  size_t count = workload_count(workload);
  double sum = 0, squares = 0;
  for (size_t i = 0; i < count; i++) {
    double late =
        ((double)workload_request(workload, i)->arrival - (double)workload_request(workload, 0)->arrival) / mean_gap -
        (double)i;
    sum += late;
    squares += late * late;
  }
  return (squares - sum * sum / (double)count) / (double)count;
}

struct arrival_pattern workload_arrival_pattern(const struct workload *workload) {
  size_t count = workload_count(workload);
  if (count < 2) return (struct arrival_pattern){0};

  double now = (double)workload_request(workload, 0)->arrival, length = workload_arriving(workload);
  struct named_latency *answers = length > 0 ? calloc(count, sizeof *answers) : NULL;
  if (!answers) return (struct arrival_pattern){0};

  for (size_t i = 0; i < count; i++)
    answers[i].time = workload_request(workload, i)->arrival + workload_request(workload, i)->latency;
  qsort(answers, count, sizeof *answers, by_time);

  double sum = 0, squares = 0;
  for (size_t arrived = 0, answered = 0; arrived < count;) {
    int64_t arrival = workload_request(workload, arrived)->arrival;
    double in_flight = (double)(arrived - answered);
    bool answer_is_next = answered < arrived && answers[answered].time < arrival;
    double next = (double)(answer_is_next ? answers[answered++].time : arrival);
    arrived += !answer_is_next;
    sum += in_flight * (next - now) / length;
    squares += in_flight * in_flight * (next - now) / length;
    now = next;
  }
  free(answers);
  return (struct arrival_pattern){sum, squares - sum * sum, irregularity(workload, length / (double)(count - 1))};
}
