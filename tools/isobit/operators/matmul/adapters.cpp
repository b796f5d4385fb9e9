// Where the matmul family's cases differ from its descriptions.
#include "operators/matmul/adapters.h"

#include "harness/binding.h"
#include "isobit/matmul.hpp"
#include "numerics/formats.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/matmul/digests.inc"
};

void pack(const Context& context, const MatmulSource& source, isobit_stream stream) {
  isobit_matmul_pack_args args = source.args;
  if (source.weight.format == ISOBIT_MATMUL_GPTQ) args.gptq = &source.gptq;
  matmul_pack(context, source.weight, args, stream);
}

// Narrows the source to the outputs and the shard of K that the case selects.
void select_part(const Case& given, MatmulSource& source) {
  std::tie(source.args.first_output, source.weight.outputs) =
      selected_range(given, source.weight.outputs, "output_");
  const int64_t shards = given.integer("shards", 1);
  const int64_t shard = given.integer("shard", 0);
  require(shards == 1 || shards == 2 || shards == 4 || shards == 8, "attribute 'shards' is ",
          shards, "; it must be 1, 2, 4 or 8");
  require(shard >= 0 && shard < shards, "attribute 'shard' is ", shard, ", of ", shards, " shards");
  const int64_t block = source.weight.block_size == -1 ? 64 : source.weight.block_size;
  require(shards == 1 || (block > 0 && source.weight.inputs / shards % block == 0 &&
                          source.weight.inputs % shards == 0),
          "K is ", source.weight.inputs, ", so ", shards, " shards do not hold whole blocks of ",
          block);
  source.weight.inputs /= shards;
  source.args.first_input = shard * source.weight.inputs;
}

// A tensor `y` gives the output its stride, and what lies between its rows.
Invoke finish_output(Frame& frame, Binding& binding, const char* outputs, isobit_dtype usual_type) {
  const Case& given = frame.given();
  const isobit_dtype dtype = given.has_attribute("dtype") ? given.float_type("dtype") : usual_type;
  binding.set("y_dtype", dtype).set("experts", experts_of(given)).read_inputs();
  if (!given.has_tensor("y")) return binding.finish();
  given.expect("y", type_name(dtype), {binding.get("rows"), -1});
  const int64_t stride = given.tensor("y").shape[1];
  require(stride >= binding.get(outputs), "tensor 'y' has rows of ", stride, ", but N is ",
          binding.get(outputs));
  return binding.set("y_stride", stride)
      .set_pointer("y", frame.in_out("y", given.tensor("y")))
      .finish();
}

// Each expert is an equal run of the source's outputs, and is narrowed alike. `source` is left as
// the last of them.
const void* pack_matrices(Frame& frame, int64_t count, MatmulSource& source) {
  require(source.weight.outputs % count == 0, "the weight's ", source.weight.outputs,
          " outputs do not divide among ", count, " experts");
  const int64_t each = source.weight.outputs /= count;
  select_part(frame.given(), source);
  const int64_t bytes = source.args.packed_bytes = matmul_packed_bytes(source.weight);
  const int64_t skew = -frame.given().integer("misalign", 0) & 15;  // It alone needs alignment.
  auto* packed = static_cast<uint8_t*>(frame.storage("packed", skew + count * bytes)) + skew;
  for (int64_t i = 0; i < count; ++i, source.args.first_output += each) {
    source.args.packed = packed + i * bytes;
    pack(frame.context(), source, frame.machine().stream());
  }
  return packed;
}

Invoke bind_lut_matmul(Frame& frame) {
  const Case& given = frame.given();
  const isobit_dtype x_dtype = given.float_type_of("x");
  const Shape& shape = given.tensor("x").shape;
  require(shape.size() == 2, "tensor 'x' is ", to_string(shape), ", not [M, K]");
  const int64_t inputs = given.integer("inputs", shape[1]);
  require(inputs <= shape[1], "attribute 'inputs' is ", inputs, ", but x has rows of ", shape[1]);
  MatmulSource source = bind_matmul_source(frame, inputs);
  const void* packed = pack_matrices(frame, std::max<int64_t>(experts_of(given), 1), source);

  const int64_t top_k = given.integer("top_k", 1);
  require(top_k > 0, "attribute 'top_k' is ", top_k);
  Binding binding(frame, "lut_matmul");
  binding.set_struct("weight", &source.weight).set_pointer("packed", packed);
  binding.set("rows", require_product(shape[0], top_k, "the rows of x times top_k"));
  binding.set("x_dtype", x_dtype).set("x_stride", shape[1]);
  binding.set_pointer(
      "x", frame.input<uint8_t>("x") + source.args.first_input * numerics::float_bytes(x_dtype));
  return finish_output(frame, binding, "weight.outputs",
                       given.integer("shards", 1) > 1 ? ISOBIT_F32 : x_dtype);
}

Invoke bind_matmul_pack(Frame& frame) {
  MatmulSource source = bind_matmul_source(frame, frame.given().integer("inputs"));
  select_part(frame.given(), source);
  source.args.packed_bytes = matmul_packed_bytes(source.weight);
  source.args.packed = frame.output("packed", "U8", {source.args.packed_bytes});
  return [source](const Context& context, isobit_stream stream) { pack(context, source, stream); };
}

Invoke bind_matmul_combine(Frame& frame) {
  Binding binding(frame, "matmul_combine");
  return finish_output(frame, binding, "outputs", ISOBIT_F32);
}

}  // namespace

int64_t experts_of(const Case& given) {
  if (!given.has_tensor("expert_ids") && given.integer("experts", 0) == 0) return 0;
  const int64_t experts = given.integer("experts");
  require(experts > 0 && experts <= 4096, "attribute 'experts' is ", experts, ", not 1 to 4096");
  return experts;
}

void add_matmul_adapters(std::vector<Adapter>& list) {
  list.push_back({"matmul_pack", bind_matmul_pack, matmul_pack_conformance_cases, kDigests,
                  matmul_pack_workloads});
  list.push_back({"lut_matmul", bind_lut_matmul, lut_matmul_conformance_cases, kDigests,
                  lut_matmul_workloads});
  list.push_back({"matmul_combine", bind_matmul_combine, matmul_combine_conformance_cases, kDigests,
                  matmul_combine_workloads});
}

}  // namespace isobit::tools
