#include "record/payloads.h"

#include <stdlib.h>

#include "model/symbols.h"
#include "util/os_thread.h"

struct named {
  uint64_t id;
  struct text name, rest;
};

static struct named unpack_named(struct text payload) {
  struct named_payload head;
  memcpy(&head, payload.bytes, sizeof head);
  const char *name = payload.bytes + sizeof head;
  return (struct named){
      head.id, {name, head.name_size}, {name + head.name_size, payload.size - sizeof head - head.name_size}};
}

static void free_frame(struct frame *frame) {
  free((void *)frame->method.bytes);
  *frame = (struct frame){0};
}

static void define_frame(struct payloads *payloads, struct text payload) {
  struct named named = unpack_named(payload);
  uint32_t id = (uint32_t)(named.id % FRAME_IDS);
  if (id == 1) payloads_free(payloads);
  free_frame(&payloads->frames[id]);
  char *texts = malloc(named.name.size + named.rest.size + 1);
  if (!texts) return;

  memcpy(texts, named.name.bytes, named.name.size + named.rest.size);
  payloads->last_serial += payloads->last_serial == UINT32_MAX ? 2 : 1;
  payloads->frames[id] =
      (struct frame){{texts, named.name.size}, {texts + named.name.size, named.rest.size}, 0, payloads->last_serial};
  if (id >= payloads->frame_limit) payloads->frame_limit = id + 1;
}

static bool decode_sample(struct payloads *payloads, uint8_t detail, struct text payload, struct sample *sample) {
  struct sample_payload head;
  memcpy(&head, payload.bytes, sizeof head);
  uint32_t depth = (uint32_t)((payload.size - sizeof head) / sizeof(struct stack_entry));

  for (uint32_t i = 0; i < depth; i++) {
    struct stack_entry entry;
    memcpy(&entry, payload.bytes + sizeof head + i * sizeof entry, sizeof entry);
    payloads->stack[i] = payloads->frames[entry.frame_id % FRAME_IDS];
    payloads->stack[i].line = entry.line;
    if (!payloads->stack[i].serial) return false;
  }
  *sample = (struct sample){(enum kind)(detail & DETAIL_ENUM),
                            (detail & SAMPLE_IS_LATE) != 0,
                            head.interval,
                            head.stall,
                            (struct stack){payloads->stack, depth},
                            (detail & SAMPLE_IS_PARTIAL) != 0,
                            (detail & SAMPLE_BLOCKS_EVENT_LOOP) != 0};
  return true;
}

static struct sample decode_descheduling(struct payloads *payloads, struct text payload) {
  bool throttled = throttle_watch_look(&payloads->throttling, monotonic_now());
  payloads->stack[0] = (struct frame){throttled ? THROTTLED : kind_names[KIND_DESCHEDULED], KERNEL_PATH};
  struct sample sample = {KIND_DESCHEDULED, .stack = {payloads->stack, 1}, .partial = true};
  memcpy(&sample.interval, payload.bytes, sizeof sample.interval);
  return sample;
}

struct frame frame_of_system_call(int call) {
  struct text name = system_call_name(call);
  return (struct frame){name.size ? name : kind_names[KIND_BLOCKED], KERNEL_PATH};
}

static struct sample decode_blocking(struct payloads *payloads, struct text payload) {
  struct blocked_payload blocked;
  memcpy(&blocked, payload.bytes, sizeof blocked);
  payloads->stack[0] = frame_of_system_call((int)blocked.call);
  return (struct sample){KIND_BLOCKED, .interval = blocked.time, blocked.time, {payloads->stack, 1}, .partial = true};
}

static struct lock_change decode_lock(uint8_t detail, struct text payload) {
  struct lock_payload head;
  memcpy(&head, payload.bytes, sizeof head);
  struct text name = {payload.bytes + sizeof head, head.name_size};
  struct text location = {name.bytes + name.size, payload.size - sizeof head - name.size};
  return (struct lock_change){(enum lock_action)(detail & DETAIL_ENUM),
                              (enum lock_kind)(detail >> 4),
                              head.id,
                              name,
                              location,
                              head.size,
                              head.used};
}

bool payloads_decode(struct payloads *payloads, const struct ring *ring, const struct ring_entry *entry,
                     struct event *event) {
  struct record record = record_of(entry->header);
  struct text payload = {payloads->bytes, entry->payload_size};
  ring_copy_payload(ring, entry, payloads->bytes);

  switch (record.type) {
    case RECORD_NAME:
      event->type = EVENT_NAME;
      event->name = payload;
      return true;
    case RECORD_OS_THREAD:
      event->type = EVENT_OS_THREAD;
      memcpy(&event->os_thread_id, payload.bytes, sizeof event->os_thread_id);
      return true;
    case RECORD_SAMPLE:
      event->type = EVENT_SAMPLE;
      return decode_sample(payloads, record.detail, payload, &event->sample);
    case RECORD_LOCK:
      event->type = EVENT_LOCK;
      event->lock = decode_lock(record.detail, payload);
      return true;
    case RECORD_DESCHEDULED:
      event->type = EVENT_SAMPLE;
      event->sample = decode_descheduling(payloads, payload);
      return true;
    case RECORD_BLOCKED:
      event->type = EVENT_SAMPLE;
      event->sample = decode_blocking(payloads, payload);
      return true;
    case RECORD_NATIVE: {
      uint64_t number;
      memcpy(&number, payload.bytes, sizeof number);
      event->type = EVENT_NATIVE;
      return payloads->unwind(number, &event->native);
    }
    case RECORD_SPAN_OPEN:
    case RECORD_SPAN_CLOSE: {
      struct named span = unpack_named(payload);
      event->type = record.type == RECORD_SPAN_OPEN ? EVENT_SPAN_OPEN : EVENT_SPAN_CLOSE;
      event->span = (struct span_change){span.id, span.name, span.rest, (enum span_end)record.detail};
      return true;
    }
    case RECORD_MARK: {
      struct named mark = unpack_named(payload);
      event->type = EVENT_MARK;
      event->mark = (struct mark){mark.name, mark.rest};
      return true;
    }
    case RECORD_FRAME: define_frame(payloads, payload); return false;
    case RECORD_STARTED:
    case RECORD_READY:
    case RECORD_RESUMED:
    case RECORD_SUSPENDED:
    case RECORD_EXITED:
    case RECORD_GUESS:
    case RECORD_OWN:
    case RECORD_HOLDING:
    case RECORD_TICK:
    case RECORD_GC_ENTER:
    case RECORD_GC_EXIT: break; // These have no payload.
  }
  return false;
}

void payloads_free(struct payloads *payloads) {
  for (uint32_t id = 0; id < payloads->frame_limit; id++) free_frame(&payloads->frames[id]);
  payloads->frame_limit = 0;
}
