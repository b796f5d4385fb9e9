// The arguments of the attention family.
#include "runtime/description.h"

#include "ops/attention/api.h"
#include "ops/attention/operators.h"

namespace isobit {
namespace {

constexpr int64_t kMostTokens = 1 << 24;
constexpr int64_t kMostSequences = 1 << 20;
constexpr int64_t kMostHeads = 1 << 10;
constexpr int64_t kMostPageSize = 1 << 24;
// Kernels count a cache's runs in 32 bits.
constexpr int64_t kCacheElements = int64_t{attention::kRun} << 32;

void in_whole_runs(Layout& d, Field& tensor, const Member& outer, const Member& inner) {
  tensor.strided({outer, inner}).aligned(attention::kRunBytes);
  for (const Member& stride : {outer, inner}) {
    d.rule(concat(stride.name, " % 8 == 0"),
           concat(stride.name, " is {", stride.name, "}; it must be a multiple of 8"));
  }
}

template <class Args>
void describe_sizes(Layout& d) {
  d.dtype(FIELD(dtype));
  d.extent(FIELD(tokens), kMostTokens);
  d.extent(FIELD(heads), kMostHeads);
  d.extent(FIELD(kv_heads)).within(1, kMostHeads);
  d.extent(FIELD(width)).within(8, attention::kMostWidth).multiple_of(8);
  d.extent(FIELD(value_width)).within(8, attention::kMostWidth).multiple_of(8).zero_means("width");
  d.rule("tokens * max(heads, kv_heads) <= 1073741824",
         "{tokens} tokens have over 2^30 heads between them");
}

template <class Args>
void describe_cache(Layout& d, decltype(&Layout::updated) add, const char* when) {
  d.extent(FIELD(pages), INT32_MAX).only_when(when);
  d.extent(FIELD(page_size)).within(1, kMostPageSize).only_when(when);
  Field& cache =
      (d.*add)(FIELD(cache), "f16", "pages, kv_heads, page_size * (width + value_width)");
  in_whole_runs(d, cache, FIELD(cache_page_stride), FIELD(cache_head_stride));
  (d.*add)(FIELD(cache_steps), "f32", "pages, kv_heads, 2 * page_size")
      .strided({FIELD(steps_page_stride), FIELD(steps_head_stride)})
      .only_when(when);
  if (add != &Layout::updated) cache.optional();
}

template <class Args>
void describe_keys(Layout& d, const char* dtype, const char* tokens, const char* when) {
  in_whole_runs(d, d.input(FIELD(k), dtype, concat(tokens, ", kv_heads, width")).only_when(when),
                FIELD(k_token_stride), FIELD(k_head_stride));
  in_whole_runs(d,
                d.input(FIELD(v), dtype, concat(tokens, ", kv_heads, value_width")).only_when(when),
                FIELD(v_token_stride), FIELD(v_head_stride));
}

template <class Args>
void require_small_cache(const Args& args) {
  const int64_t row = args.page_size * (args.width + args.value_width);
  const int64_t head = args.cache_head_stride == 0 ? row : args.cache_head_stride;
  const int64_t page = args.cache_page_stride == 0 ? saturating_product(args.kv_heads, head)
                                                   : args.cache_page_stride;
  const auto span = [](int64_t count, int64_t stride) {
    return std::min(kCacheElements, saturating_product(std::max<int64_t>(count - 1, 0),
                                                       std::max<int64_t>(stride, 0)));
  };
  require(span(args.pages, page) + span(args.kv_heads, head) + row < kCacheElements,
          "cache spans 64 GiB or more");
}

void check_append(const isobit_context& /*context*/, const isobit_attention_append_args& args) {
  require_small_cache(args);
}

void check_attention(const isobit_context& /*context*/, const isobit_attention_args& args) {
  require(args.scale > 0, "scale is 0; it must be positive, and is usually 1 / sqrt(width)");
  if (args.cache != nullptr) return require_small_cache(args);
  require(args.keys * args.kv_heads * (args.width + args.value_width) < kCacheElements,
          "k and v have 2^35 elements or more");
}

void describe_append(Description& d) {
  using Args = isobit_attention_append_args;
  describe_sizes<Args>(d);
  describe_keys<Args>(d, "dtype", "tokens", "1");
  d.input(FIELD(slots), "i64", "tokens");
  describe_cache<Args>(d, &Layout::updated, "1");

  in_whole_runs(d, d.input(FIELD(q), "dtype", "tokens, heads, width").optional(),
                FIELD(q_token_stride), FIELD(q_head_stride));
  d.output(FIELD(q_out), "dtype", "tokens, heads, width")
      .aligned(attention::kRunBytes)
      .only_when("q");

  const char* has_norm = "k_norm or q_norm";
  d.dtype(FIELD(norm_dtype)).only_when(has_norm);
  d.input(FIELD(k_norm), "norm_dtype", "width").optional();
  d.input(FIELD(q_norm), "norm_dtype", "width").optional();
  d.number(FIELD(eps)).not_negative().only_when(has_norm);
  d.number(FIELD(weight_offset)).zero_means("0").only_when(has_norm);
  d.rule("q or not q_norm or not tokens", "q_norm is set, but there is no q");

  d.extent(FIELD(pairs), attention::kMostWidth / 2).only_when("inv_freq");
  d.input(FIELD(inv_freq), "f32", "pairs").optional();
  d.input(FIELD(positions), "i32", "tokens").only_when("inv_freq");
  d.choice(FIELD(layout), {{"half", ISOBIT_ROPE_HALF}, {"interleaved", ISOBIT_ROPE_INTERLEAVED}})
      .only_when("inv_freq");
  d.number(FIELD(gain)).only_when("inv_freq");
  d.rule("not inv_freq or 2 * pairs <= width", "inv_freq has {pairs} pairs, but width is {width}");
  d.has_work_when("tokens");
  d.also_check(check_append);
}

void describe_listing(Layout& d) {
  using Args = isobit_attention_args;
  const char* table = "cache and not page_offsets";
  const char* list = "cache and page_offsets";
  d.input(FIELD(kv_lengths), "i32", "sequences").optional();
  d.extent(FIELD(table_columns)).within(1, attention::kMostKeys).only_when(table);
  d.input(FIELD(page_table), "i32", "sequences, table_columns")
      .strided({FIELD(table_stride)})
      .only_when(table);
  d.input(FIELD(page_offsets), "i32", "sequences + 1").optional();
  d.extent(FIELD(listed_pages), attention::kMostKeys).only_when(list);
  d.input(FIELD(page_indices), "i32", "listed_pages").only_when(list);
  d.input(FIELD(last_page_lengths), "i32", "sequences").only_when(list);
  d.rule("not cache or page_offsets or kv_lengths or not sequences",
         "a cache needs page_table and kv_lengths, or else page_offsets")
      .if_work();
  d.rule("not page_offsets or not page_table and not kv_lengths",
         "page_offsets is set, so page_table and kv_lengths must be null");
  d.rule("cache or not page_table and not page_offsets", "pages are listed, but cache is null");

  d.dtype(FIELD(kv_dtype)).only_when("not cache");
  d.extent(FIELD(keys), kMostTokens).only_when("not cache");
  describe_keys<Args>(d, "kv_dtype", "keys", "not cache");
  d.input(FIELD(kv_offsets), "i32", "sequences + 1").only_when("not cache");
  d.input(FIELD(kv_positions), "i32", "sequences").optional();
  d.rule("not cache or not k and not v and not kv_offsets and not kv_positions",
         "cache is set, so k, v, kv_offsets and kv_positions must be null");
}

void describe_queries(Description& d) {
  using Args = isobit_attention_args;
  describe_sizes<Args>(d);
  d.rule("heads % kv_heads == 0", "heads is {heads}; it must be a multiple of {kv_heads} kv_heads");
  d.extent(FIELD(sequences), kMostSequences);
  in_whole_runs(d, d.input(FIELD(q), "dtype", "tokens, heads, width"), FIELD(q_token_stride),
                FIELD(q_head_stride));
  d.input(FIELD(q_offsets), "i32", "sequences + 1");
  d.number(FIELD(scale)).not_negative();
  d.number(FIELD(softcap)).not_negative().zero_means("0");
  d.flag(FIELD(causal));
  d.count(FIELD(window)).zero_means("0");
  d.rule("causal or not window", "window is {window}, but only a causal query has one");
  d.input(FIELD(sinks), "f32", "heads").optional();
  d.dtype(FIELD(out_dtype)).zero_means("dtype");
  in_whole_runs(d, d.output(FIELD(out), "out_dtype", "tokens, heads, value_width"),
                FIELD(out_token_stride), FIELD(out_head_stride));
  describe_cache<Args>(d, static_cast<decltype(&Layout::updated)>(&Layout::input), "cache");
  describe_listing(d);
  d.workspace(FIELD(workspace), FIELD(workspace_bytes), attention::workspace_bytes);
  d.also_check(check_attention);
}

}  // namespace

void describe_attention(Registry& registry) {
  describe_append(registry.add<op::attention_append>(attention::run_append));
  describe_queries(registry.add<op::attention>(attention::run_attention));
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(attention_append);
ISOBIT_DEFINE_CALL(attention);
