// Keeps the slowest span instances, each with the causes of its waits, in the summary's `slowest`.
//
// Any open span may turn out to be among them, so each gathers causes, and hands them to its outer span as it closes. A
// cause's span or line may be known only later, and is then corrected wherever it has been noted.
#pragma once

#include "analysis/latency.h"

// `from` and `its_span` fill in the cause's thread and span, unless `from` is NULL. The span may be NULL.
void slowest_add_cause(struct aggregator *aggregator, struct track *waiter, struct cause cause, struct track *from,
                       struct span *its_span);

// Gives a line to the causes of the borrower's lease that began at `began`.
void slowest_locate_lease(struct aggregator *aggregator, const struct track *borrower, int64_t began,
                          uint32_t location);

void slowest_observe_state(struct aggregator *aggregator, struct track *track, enum state to);
void slowest_observe_span(struct aggregator *aggregator, struct track *track, const struct event *event);
void slowest_observe_sample(struct aggregator *aggregator, struct track *track, const struct sample *sample,
                            uint32_t site);

// `row` is the instance's own.
void slowest_end_span(struct aggregator *aggregator, struct track *track, struct span *span,
                      const struct span_row *row);
