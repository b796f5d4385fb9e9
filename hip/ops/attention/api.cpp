#include "ops/attention/api.h"

#include <algorithm>

#include "ops/attention/operators.h"
#include "runtime/description.h"

namespace isobit::attention {
namespace {

// With more records than this there is enough work without sharing out a query's keys.
constexpr int64_t kMostRecordBytes = 32 << 20;
constexpr int64_t kLine = 128;

int64_t whole_lines(int64_t bytes) { return ceil_div(bytes, kLine) * kLine; }

// Where the parts of a workspace lie, in bytes from its first whole line.
struct Workspace {
  explicit Workspace(const isobit_attention_args& args)
      : most_tiles(ceil_div(most_keys(args), kTileKeys) + (args.cache == nullptr ? 1 : 0)),
        record_floats(kHeadFloats + args.value_width),
        record_bytes(
            most_tiles < 2
                ? 0
                : std::min(kMostRecordBytes, saturating_product(args.tokens * args.heads,
                                                                4 * record_floats * most_tiles))) {
    const int64_t plain = args.cache == nullptr ? args.keys * args.kv_heads : 0;
    steps = whole_lines(2 * plain * (args.width + args.value_width));
    records = steps + whole_lines(plain * int64_t{sizeof(Steps)});
  }

  static int64_t most_keys(const isobit_attention_args& args) {
    if (args.cache == nullptr) return args.keys;
    const int64_t pages = args.page_offsets == nullptr ? args.table_columns : args.listed_pages;
    return std::min<int64_t>(pages * args.page_size, kMostKeys);
  }

  int64_t most_tiles;
  int64_t record_floats;
  int64_t record_bytes;
  int64_t steps;
  int64_t records;
};

template <class Byte, class Void>
Heads<Byte> heads_at(Void* data, int64_t token_stride, int64_t head_stride, isobit_dtype dtype) {
  const int64_t size = numerics::float_bytes(dtype);
  return {static_cast<Byte*>(data), size * token_stride, size * head_stride, dtype};
}

// A stride that no index multiplies may be too large for its type.
template <class Args>
Cache cache_of(const Args& args) {
  const void* data = args.cache;
  return {const_cast<uint8_t*>(static_cast<const uint8_t*>(data)),
          const_cast<float*>(args.cache_steps),
          static_cast<uint32_t>(args.cache_page_stride / kRun),
          static_cast<uint32_t>(args.cache_head_stride / kRun),
          args.steps_page_stride,
          args.steps_head_stride,
          static_cast<uint32_t>(args.pages),
          args.page_size,
          args.kv_heads,
          static_cast<int32_t>(args.width / kRun),
          static_cast<int32_t>(args.value_width / kRun)};
}

template <class Args>
Append append_of(const Args& args, const Cache& cache, int64_t tokens, isobit_dtype dtype) {
  return {cache, static_cast<int32_t>(tokens), 0,
          heads_at<const uint8_t>(args.k, args.k_token_stride, args.k_head_stride, dtype),
          heads_at<const uint8_t>(args.v, args.v_token_stride, args.v_head_stride, dtype)};
}

Cache plain_cache(isobit_attention_args args, uint8_t* workspace, const Workspace& layout) {
  args.pages = 1;
  args.page_size = args.keys;
  args.cache = workspace;
  args.cache_head_stride = args.keys * (args.width + args.value_width);
  args.cache_steps = reinterpret_cast<const float*>(workspace + layout.steps);
  args.steps_head_stride = 2 * args.keys;
  return cache_of(args);
}

Listing listing_of(const isobit_attention_args& args) {
  if (args.cache == nullptr) {
    return {nullptr,
            args.kv_offsets,
            args.kv_lengths,
            args.kv_positions,
            0,
            static_cast<int32_t>(args.keys)};
  }
  if (args.page_offsets == nullptr) {
    return {args.page_table, nullptr,           args.kv_lengths,
            nullptr,         args.table_stride, static_cast<int32_t>(args.table_columns)};
  }
  // An empty list may have no address, and is never read.
  return {args.listed_pages == 0 ? args.page_offsets : args.page_indices,
          args.page_offsets,
          args.last_page_lengths,
          nullptr,
          0,
          static_cast<int32_t>(args.listed_pages)};
}

}  // namespace

int64_t workspace_bytes(const isobit_attention_args& args) {
  const Workspace layout(args);
  return layout.records + layout.record_bytes + kLine;
}

void run_append(const isobit_context& context, const isobit_attention_append_args& args,
                isobit_stream stream) {
  Append work = append_of(args, cache_of(args), args.tokens, args.dtype);
  work.slots = args.slots;
  if (args.q != nullptr) {
    work.query_heads = static_cast<int32_t>(args.heads);
    work.q = heads_at<const uint8_t>(args.q, args.q_token_stride, args.q_head_stride, args.dtype);
    work.q_out = heads_at<uint8_t>(args.q_out, args.heads * args.width, args.width, args.dtype);
  }
  work.k_norm = {args.k_norm, args.norm_dtype, args.eps, args.weight_offset};
  work.q_norm = {args.q_norm, args.norm_dtype, args.eps, args.weight_offset};
  if (args.inv_freq != nullptr) {
    work.rope = {args.inv_freq, args.positions, static_cast<int32_t>(args.pairs),
                 args.layout == ISOBIT_ROPE_INTERLEAVED, args.gain};
  }
  dispatch<op::attention_append>(context, work, stream);
}

void run_attention(const isobit_context& context, const isobit_attention_args& args,
                   isobit_stream stream) {
  const Workspace layout(args);
  auto* workspace = static_cast<uint8_t*>(args.workspace);
  workspace += -reinterpret_cast<uintptr_t>(workspace) % kLine;
  const int64_t queries = args.tokens * args.heads;
  const Attend work{
      args.cache == nullptr ? plain_cache(args, workspace, layout) : cache_of(args),
      listing_of(args),
      heads_at<const uint8_t>(args.q, args.q_token_stride, args.q_head_stride, args.dtype),
      heads_at<uint8_t>(args.out, args.out_token_stride, args.out_head_stride, args.out_dtype),
      args.q_offsets,
      args.sinks,
      static_cast<int32_t>(args.sequences),
      static_cast<int32_t>(args.tokens),
      args.heads / args.kv_heads,
      static_cast<int32_t>(args.window == 0 ? kMostKeys
                                            : std::min<int64_t>(args.window, kMostKeys)),
      args.causal != 0,
      {args.scale, args.softcap},
      static_cast<int32_t>(layout.most_tiles),
      {reinterpret_cast<float*>(workspace + layout.records),
       static_cast<int32_t>(layout.record_bytes / (4 * layout.record_floats * queries)),
       static_cast<int32_t>(layout.record_floats)}};
  if (args.cache == nullptr && args.keys > 0) {
    dispatch<op::attention_append>(context, append_of(args, work.cache, args.keys, args.kv_dtype),
                                   stream);
  }
  dispatch_amended<op::attention>(context, work, stream, [&](int variant) {
    return context.integer_route ? kGeneric : variant;
  });
}

}  // namespace isobit::attention

isobit_status isobit_attention_workspace_bytes(const isobit_attention_args* args, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    *bytes = description_of("attention").buffer_bytes("workspace", args);
  });
}
