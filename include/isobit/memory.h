/* Memory, streams and graphs, for programs that have no GPU headers of their own. See docs/api.md.
 *
 * The operators take any memory and stream of the vendor's runtime, so none of this is required.
 * On the CPU the memory is the host's, the only stream is null, and every call ends its work. */
#ifndef ISOBIT_MEMORY_H
#define ISOBIT_MEMORY_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What could still be allocated, and all that the device has. */
ISOBIT_API isobit_status isobit_memory_info(const isobit_context* context, int64_t* free_bytes,
                                            int64_t* total_bytes);

/* Aligned to 256 bytes, and not cleared. Zero bytes give null. */
ISOBIT_API isobit_status isobit_memory_allocate(const isobit_context* context, int64_t bytes,
                                                void** memory);

/* Any context on the same device will do, and null is ignored. Work that uses it must have ended.
 */
ISOBIT_API isobit_status isobit_memory_free(const isobit_context* context, void* memory);

/* Copies after the stream's earlier work, and waits. Each side is in the context's memory or the
 * host's, and the two must not overlap. */
ISOBIT_API isobit_status isobit_memory_copy(const isobit_context* context, void* to,
                                            const void* from, int64_t bytes, isobit_stream stream);

/* Sets each byte to `value`, from 0 to 255, after the stream's earlier work, and waits. */
ISOBIT_API isobit_status isobit_memory_fill(const isobit_context* context, void* to, int32_t value,
                                            int64_t bytes, isobit_stream stream);

/* A stream that does not wait for the default one. */
ISOBIT_API isobit_status isobit_stream_create(const isobit_context* context, isobit_stream* stream);

/* Its queued work still runs. Null is ignored. */
ISOBIT_API isobit_status isobit_stream_destroy(const isobit_context* context, isobit_stream stream);

/* Returns when all of the stream's work has ended, with any fault of that work. */
ISOBIT_API isobit_status isobit_stream_wait(const isobit_context* context, isobit_stream stream);

/* Operators' calls that are launched together, with the arguments that they were captured with. */
typedef struct isobit_graph isobit_graph;

/* Calls on `stream` are then kept instead of run. It needs a GPU, and a stream that is not null. */
ISOBIT_API isobit_status isobit_graph_begin(const isobit_context* context, isobit_stream stream);

/* The stream runs calls again afterwards, even if this fails. */
ISOBIT_API isobit_status isobit_graph_end(const isobit_context* context, isobit_stream stream,
                                          isobit_graph** graph);

ISOBIT_API isobit_status isobit_graph_launch(const isobit_context* context, isobit_graph* graph,
                                             isobit_stream stream);

/* Null is ignored. Its launches must have ended. */
ISOBIT_API isobit_status isobit_graph_destroy(const isobit_context* context, isobit_graph* graph);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_MEMORY_H */
