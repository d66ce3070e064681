/* The peer: an LTTng-UST tracepoint with 48 bytes of a launch. LTTng includes this many times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER benchmark
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "../benchmarks/record_tracepoint.h"

#if !defined(RECORD_TRACEPOINT_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define RECORD_TRACEPOINT_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(benchmark, launch, LTTNG_UST_TP_ARGS(const void *, record),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_array(uint64_t, words, record, 6)))

#endif

#include <lttng/tracepoint-event.h>
