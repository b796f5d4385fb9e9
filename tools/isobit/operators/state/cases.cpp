// The conformance cases and workloads of the state operators. A name's inputs never change.
#include <numeric>

#include "base/error.h"
#include "operators/state/adapters.h"

namespace isobit::tools {
namespace {

Tensor indices(const std::vector<int32_t>& values) {
  return Tensor::of("I32", {std::ssize(values)}, values);
}

// Entry i takes row i + shift, round a ring.
Tensor ring(int64_t count, int64_t shift) {
  std::vector<int32_t> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<int32_t>((i + shift) % count);
  return indices(values);
}

std::vector<int32_t> shuffled_rows(Generator& generator, int64_t rows) {
  std::vector<int32_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 1; i < rows; ++i) std::swap(order[i], order[generator.between(0, i)]);
  return order;
}

StateSpec with_step(StateSpec spec, const Tensor& source, int64_t head, int64_t n_seqs,
                    const Metadata& extra = {}) {
  spec.indices["source"] = source;
  spec.attributes = extra;
  spec.attributes.insert({{"head", concat(head)}, {"n_seqs", concat(n_seqs)}});
  return spec;
}

Recipe recipe(std::string_view op, const std::string& name, const StateSpec& spec) {
  return {concat(op, "/", name),
          [=](Generator& generator) { return make_state_case(generator, op, spec); }};
}

Recipe random_step(std::string_view op, const std::string& name, const StateSpec& spec,
                   int64_t count, int64_t gathered_count) {
  return {concat(op, "/", name), [=](Generator& generator) {
            Case made = make_state_case(generator, op, spec);
            add_random_step(generator, count, gathered_count, made);
            return made;
          }};
}

}  // namespace

Case make_state_case(Generator& generator, std::string_view op, const StateSpec& spec) {
  Case made{spec.attributes, spec.indices};
  made.attributes["op"] = op;
  made.tensors["states"] = generator.bytes("F32", {spec.layers, spec.rows, spec.width});
  if (spec.conv_width != 0) {
    made.tensors["conv_states"] =
        generator.bytes("BF16", {spec.layers, spec.rows, spec.conv_width});
  }
  return made;
}

void add_random_step(Generator& generator, int64_t count, int64_t gathered_count, Case& made) {
  const Shape shape = made.tensor("states").shape;
  const int64_t rows = shape[1];
  const auto pad = static_cast<int32_t>(generator.between(-1, 0));
  std::vector<int32_t> destination = shuffled_rows(generator, rows);
  destination.resize(count);
  // Swapping neighbours makes short cycles, which a uniform draw would almost never give.
  std::vector<int32_t> source = destination;
  std::vector<uint8_t> reset(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t choice = generator.between(0, 15);
    if (choice < 9 && i > 0) std::swap(source[i], source[i - 1]);
    if (choice == 9 || choice == 10)
      source[i] = static_cast<int32_t>(generator.between(0, rows - 1));
    if (choice == 11) (generator.next() % 2 == 0 ? source : destination)[i] = pad;
    reset[i] = choice == 12 ? 1 : 0;
  }
  made.tensors["source"] = indices(source);
  made.tensors["destination"] = indices(destination);
  made.tensors["reset"] = Tensor::of("U8", {count}, reset);
  made.attributes["pad"] = concat(pad);
  made.attributes["zero_row"] = concat(generator.between(-1, rows - 1));
  made.attributes["n_seqs"] = concat(gathered_count);
  if (gathered_count == 0) {
    made.attributes["in_place"] = "1";
  } else {
    made.tensors["gathered"] = generator.bytes("F32", {shape[0], gathered_count, shape[2]});
  }
}

std::vector<Recipe> state_conformance_cases(std::string_view op) {
  const Metadata in_place{{"in_place", "1"}};
  const Tensor tangle = indices({1, 4, 5, 3, 3, 0});
  std::vector<Recipe> cases{
      recipe(op, "cycle-fork-reset",
             with_step({.conv_width = 7}, tangle, 2, 1, {{"zero_row", "0"}})),
      recipe(op, "ring-in-place", with_step({.width = 13}, ring(7, 1), 0, 0, in_place)),
      recipe(op, "only-a-reset", with_step({}, indices({}), 0, 0, {{"zero_row", "3"}})),
      random_step(op, "random", {.layers = 1, .rows = 40, .attributes = {{"misalign", "3"}}}, 33,
                  5),
  };
  if (op == "state_gather") {
    const StateSpec wide{.rows = 6, .width = 5000, .conv_width = 2056};
    cases.push_back(recipe(op, "tiles", with_step(wide, indices({5, 2, 1, 0}), 0, 1)));
    // With so many tiles, one entry of the table's index covers more than one layer.
    const StateSpec uneven{.layers = 2, .rows = 1, .width = 290'000, .conv_width = 8};
    cases.push_back(recipe(op, "coarse-index", with_step(uneven, indices({0}), 0, 1)));
    cases.push_back(
        recipe(op, "per-layer", with_step({.conv_width = 24}, tangle, 2, 2, {{"per_layer", "1"}})));
    cases.push_back(recipe(op, "nothing-moves", with_step({}, ring(8, 0), 0, 0, in_place)));
    return cases;
  }
  cases.push_back(random_step(op, "many", {.layers = 1, .rows = 700, .width = 4}, 600, 0));
  const Metadata report{{"report_faults", "1"}, {"zero_row", "0"}};
  cases.push_back(recipe(op, "bad-row", with_step({}, indices({1, 8, 2}), 0, 1, report)));
  StateSpec twice = with_step({}, indices({1, 2, 3}), 0, 0, report);
  twice.indices["destination"] = indices({3, 4, 3});
  cases.push_back(recipe(op, "duplicate", twice));
  return cases;
}

std::vector<Workload> state_workloads(std::string_view op) {
  constexpr int kBoth = Workload::kBench | Workload::kTune;
  const Metadata in_place{{"in_place", "1"}};
  if (op == "state_plan") {
    const StateSpec small{.layers = 1, .rows = 256, .width = 4};
    return {
        {recipe(op, "256-nothing-moves", with_step(small, ring(256, 0), 0, 0, in_place)), kBoth},
        {recipe(op, "256-ring", with_step(small, ring(256, 1), 0, 0, in_place))}};
  }
  // Granite 4.0 tiny: 36 layers of 1.5 MiB and 39 KiB for each sequence.
  const auto granite = [&](const std::string& name, int64_t sequences, int64_t shift,
                           const Metadata& extra, int uses, int64_t layers = 36) {
    const StateSpec spec{
        .layers = layers, .rows = sequences, .width = 393'216, .conv_width = 19'968};
    const bool moves = shift != 0 || !extra.contains("in_place");
    const int64_t bytes = 2 * spec.layers * sequences * (4 * spec.width + 2 * spec.conv_width);
    return Workload{recipe(op, concat("granite-", sequences, name),
                           with_step(spec, ring(sequences, shift), 0, sequences, extra)),
                    uses, moves ? bytes : 1};
  };
  const Metadata per_layer{{"per_layer", "1"}};
  const Metadata both{{"in_place", "1"}, {"per_layer", "1"}};
  return {
      granite("", 1, 0, {}, kBoth | Workload::kQuickTable),
      granite("", 3, 1, {}, kBoth),
      granite("", 16, 1, {}, Workload::kBench),
      granite("-per-layer", 1, 0, per_layer, kBoth),
      granite("-per-layer", 4, 1, per_layer, kBoth),
      // The tuner ranks a workload under its first launch, which is the SSM state's.
      granite("-per-layer-4-layers", 16, 1, per_layer, kBoth, 4),
      granite("-nothing-moves", 2, 0, in_place, kBoth),
      granite("-swap", 2, 1, in_place, kBoth),
      granite("-nothing-moves-per-layer", 2, 0, both, kBoth),
      granite("-swap-per-layer", 2, 1, both, kBoth),
  };
}

}  // namespace isobit::tools
