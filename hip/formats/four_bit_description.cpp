#include "formats/four_bit_description.h"

#include "platform/copy.h"

namespace isobit::four_bit {

void describe_blocks(Layout& d) {
  const auto rule = [&](const char* condition, const char* message) {
    d.rule(concat("format > 'ggml_mxfp4' or ", condition), message);
  };
  rule("format > 'table_16' or block_size >= 32 and 4096 % block_size == 0",
       "$block_size is {block_size}; it must be a power of two from 32 to 4096");
  rule("format <= 'gptq' or block_size == 32",
       "$block_size is {block_size}; this format's blocks are 32");
  rule("block_size == -1 or block_size > 0 and block_size % 32 == 0",
       "$block_size is {block_size}; a group must be a multiple of 32, or -1 for one group");
}

void describe_slice(Layout& d, const std::string& step) {
  d.rule("not gptq or source_inputs == gptq.rows",
         "source_inputs is {source_inputs}, but gptq has {gptq.rows} rows");
  d.rule(concat("(first_output + weight.outputs) * source_inputs <= ", kMaxElements),
         "the source's size is over 2^56");
  d.rule("first_input + weight.inputs <= source_inputs",
         "first_input + weight.inputs is {first_input + weight.inputs}, but the source has "
         "{source_inputs} inputs");
  d.rule(concat("first_input % ", step, " == 0"),
         concat("first_input is {first_input}, which is not a multiple of the block size ({", step,
                "})"));
  d.rule("not gptq or first_output + weight.outputs <= gptq.columns",
         "first_output + weight.outputs is {first_output + weight.outputs}, but gptq has "
         "{gptq.columns} columns");
}

void check_groups(const gptq::Weight* given, int64_t block_size) {
  if (given == nullptr) return;
  const gptq::Weight source = gptq::settled(*given, "gptq");
  if (source.rows == 0) return;
  const int64_t size = block_size == -1 ? source.rows : std::min(block_size, source.rows);
  require(source.g_idx != nullptr || source.group_size == size, "weight.block_size is ", block_size,
          ", but gptq has groups of ", source.group_size);
  require(source.groups >= ceil_div(source.rows, size), "weight.block_size is ", block_size,
          ", but gptq has ", source.rows, " rows in ", source.groups, " groups");
}

std::vector<int32_t> order_by_group(const Device& device, const int32_t* g_idx, int64_t inputs,
                                    int64_t block_size, const char* name, isobit_stream stream) {
  std::vector<int32_t> group_of(inputs);
  copy_and_wait(device, group_of.data(), g_idx, 4 * inputs, stream);
  const int64_t size = block_size == -1 ? inputs : block_size;
  const int64_t groups = ceil_div(inputs, size);
  std::vector<int32_t> order(inputs);
  std::vector<int64_t> counts(groups);
  for (int32_t k = 0; k < inputs; ++k) {
    const int32_t group = group_of[k];
    require(group >= 0 && group < groups, name, "[", k, "] is ", group, "; the groups are 0 to ",
            groups - 1);
    const int64_t room = std::min(size, inputs - group * size);
    require(counts[group] < room, name, " puts more than ", room, " rows in group ", group,
            "; the product needs groups of equal size");
    order[group * size + counts[group]++] = k;
  }
  return order;
}

}  // namespace isobit::four_bit
