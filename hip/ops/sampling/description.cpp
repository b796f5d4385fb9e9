// The arguments of the sampling family.
#include "runtime/description.h"

#include "ops/sampling/operators.h"
#include "ops/sampling/workspace.h"

namespace isobit {
namespace {

template <class Args>
int64_t workspace_bytes(const Args& args) {
  return sampling::Workspace::bytes(args.rows, args.vocabulary,
                                    std::is_same_v<Args, isobit_sample_args>);
}

template <class Args>
void describe_logits(Description& d) {
  d.dtype(FIELD(dtype));
  d.extent(FIELD(rows));
  d.extent(FIELD(vocabulary)).within(1, sampling::kMostTokens);
  d.input(FIELD(logits), "dtype", "*rows, vocabulary").strided({FIELD(logits_stride)});
  d.workspace(FIELD(workspace), FIELD(workspace_bytes), workspace_bytes<Args>);
}

void describe_log_softmax(Description& d) {
  using Args = isobit_log_softmax_args;
  describe_logits<Args>(d);
  d.reserved(FIELD(reserved));
  d.output(FIELD(logprobs), "f32", "*rows, vocabulary").strided({FIELD(logprobs_stride)});
  d.signature("logits -> logprobs");
}

void describe_token_logprobs(Description& d) {
  using Args = isobit_token_logprobs_args;
  describe_logits<Args>(d);
  d.dtype(FIELD(token_dtype), "i32 i64");
  d.extent(FIELD(chosen));
  d.input(FIELD(tokens), "token_dtype", "*rows, chosen");
  d.output(FIELD(logprobs), "f32", "*rows, chosen");
  d.signature("logits, tokens -> logprobs");
}

void describe_sample(Description& d) {
  using Args = isobit_sample_args;
  describe_logits<Args>(d);
  d.reserved(FIELD(reserved));
  d.input(FIELD(seeds), "i64", "*rows");
  d.input(FIELD(positions), "i32", "*rows");
  d.input(FIELD(temperature), "f32", "*rows").optional();
  d.input(FIELD(top_k), "i32", "*rows").optional();
  d.input(FIELD(top_p), "f32", "*rows").optional();
  d.input(FIELD(min_p), "f32", "*rows").optional();
  d.output(FIELD(tokens), "i32", "*rows");
  d.output(FIELD(logprob), "f32", "*rows");
  d.signature(
      "logits, seeds, positions, temperature=None, top_k=None, top_p=None, min_p=None "
      "-> tokens, logprob");
}

}  // namespace

void describe_sampling(Registry& registry) {
  describe_log_softmax(registry.add<op::log_softmax>());
  describe_token_logprobs(registry.add<op::token_logprobs>());
  describe_sample(registry.add<op::sample>());
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(log_softmax);
ISOBIT_DEFINE_CALL(token_logprobs);
ISOBIT_DEFINE_CALL(sample);

isobit_status isobit_sampling_workspace_bytes(int64_t rows, int64_t vocabulary, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    require_size(rows, "rows");
    require_within(vocabulary, 1, sampling::kMostTokens, "vocabulary");
    *bytes = sampling::Workspace::bytes(rows, vocabulary, true);
  });
}
