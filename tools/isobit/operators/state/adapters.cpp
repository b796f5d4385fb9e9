// From a case's tensors to a plan and a gather. A plan is seen only through what it does, so the
// two operators take the same cases: state_gather plans on the host, and state_plan on the device.
#include "operators/state/adapters.h"

#include <list>
#include <memory>

#include "base/arguments.h"
#include "isobit/state.hpp"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/state/digests.inc"
};

int32_t attribute_i32(const Case& given, const std::string& name, int32_t otherwise) {
  const int64_t value = given.integer(name, otherwise);
  require(value == static_cast<int32_t>(value), "attribute '", name, "' is ", value,
          ", not a 32-bit integer");
  return static_cast<int32_t>(value);
}

template <class T>
const T* on_host(const Case& given, const std::string& name, std::string_view type, int64_t count) {
  if (!given.has_tensor(name)) return nullptr;
  given.expect(name, type, {count});
  return given.tensor(name).as<T>().data();
}

class Step {
 public:
  explicit Step(Frame& frame)
      : frame_(frame),
        given_(frame.given()),
        in_place_(given_.integer("in_place", 0) != 0),
        per_layer_(given_.integer("per_layer", 0) != 0),
        zero_row_(attribute_i32(given_, "zero_row", -1)) {
    read_indices();
    add_layers("");
    if (given_.has_tensor("conv_states")) add_layers("conv_");
    const std::vector<uint8_t> table = state_table(layers_);
    table_ = frame.input("table", Tensor::of("U8", {std::ssize(table)}, table));
    if (given_.integer("report_faults", 0) != 0) {
      plan_.faults = static_cast<uint8_t*>(zeroed("faults", "U8", {ISOBIT_STATE_FAULT_BYTES}));
    }
  }

  void plan_on_host() {
    const Tensor plan = checked_plan();
    plan_.plan = const_cast<void*>(frame_.input("plan", plan));
  }

  // Unless the case asks for the output `faults`, indices that would set one are refused here.
  void plan_on_device() {
    if (plan_.faults == nullptr) checked_plan();
    plan_.source = frame_.input<int32_t>("source");
    plan_.destination = frame_.input<int32_t>("destination");
    plan_.reset = frame_.input<uint8_t>("reset");
    plan_.zero_row =
        frame_.input<int32_t>("zero_row", Tensor::of<int32_t>("I32", {1}, {zero_row_}));
    plan_.plan = frame_.workspace(plan_.plan_bytes);
    plan_.workspace_bytes = state_plan_workspace_bytes(plan_.count, plan_.rows);
    plan_.workspace = frame_.workspace(plan_.workspace_bytes);
  }

  void run(const Context& context, isobit_stream stream) const {
    if (plan_.workspace != nullptr) state_plan(context, plan_, stream);
    isobit_state_gather_args args{.plan = plan_.plan,
                                  .in_place = in_place_,
                                  .faults = plan_.faults,
                                  .plan_bytes = plan_.plan_bytes};
    if (!per_layer_) {
      args.table = table_;
      return state_gather(context, args, stream);
    }
    for (const isobit_state_layer& layer : layers_) {
      args.layer = &layer;
      state_gather(context, args, stream);
    }
  }

 private:
  void read_indices() {
    given_.expect("states", given_.tensor("states").type, {-1, -1, -1});
    given_.expect("source", "I32", {-1});
    const int64_t count = given_.tensor("source").count();
    const int64_t gathered = in_place_ ? 0 : given_.integer("n_seqs");
    require(gathered >= 0 && gathered <= count, "attribute 'n_seqs' is ", gathered,
            ", but tensor 'source' has ", count, " entries");
    plan_ = {.rows = given_.tensor("states").shape[1],
             .count = count,
             .gathered_count = gathered,
             .source = on_host<int32_t>(given_, "source", "I32", count),
             .destination = on_host<int32_t>(given_, "destination", "I32", count),
             .head = given_.has_tensor("destination") ? given_.integer("head", 0)
                                                      : given_.integer("head"),
             .zero_row = &zero_row_,
             .reset = on_host<uint8_t>(given_, "reset", "U8", count),
             .has_pad = given_.has_attribute("pad"),
             .pad = attribute_i32(given_, "pad", 0),
             .plan_bytes = state_plan_bytes(count)};
  }

  Tensor checked_plan() {
    Tensor plan = Tensor::make("U8", {plan_.plan_bytes});
    isobit_state_plan_args args = plan_;
    args.plan = plan.bytes.data();
    state_plan_write(args);
    return plan;
  }

  void* zeroed(const std::string& name, const std::string& type, const Shape& shape) {
    return frame_.in_out(name, zeros_.emplace_back(Tensor::make(type, shape)));
  }

  // Padding and faults leave rows unwritten, so such a case says what they start as, or gets zeros.
  void* bind_gathered(const std::string& name, const std::string& type, const Shape& shape) {
    if (given_.has_tensor(name)) {
      given_.expect(name, type, shape);
      return frame_.in_out(name, given_.tensor(name));
    }
    const bool may_skip = given_.has_attribute("pad") || given_.has_attribute("report_faults");
    return may_skip ? zeroed(name, type, shape) : frame_.output(name, type, shape);
  }

  void add_layers(const std::string& prefix) {
    constexpr int64_t kLargestExtent = 1 << 16;
    const std::string name = prefix + "states";
    const Tensor& tensor = given_.tensor(name);
    given_.expect(name, tensor.type, {-1, plan_.rows, -1});
    const int64_t layers = tensor.shape[0];
    require(layers <= kLargestExtent, "tensor '", name, "' has over ", kLargestExtent, " layers");
    // An empty tensor's other extents cost a file nothing, but they would size our buffers.
    require(plan_.rows > 0, "tensor '", name, "' has no rows");
    require(tensor.count() > 0 || plan_.rows <= kLargestExtent, "tensor '", name,
            "' is empty, but has ", plan_.rows, " rows");
    const int64_t row_bytes = byte_count(tensor.type, {tensor.shape[2]});
    const int64_t rows = plan_.gathered_count;
    auto* states = static_cast<char*>(frame_.in_out(name, tensor));
    void* gathered = in_place_ ? nullptr
                               : bind_gathered(prefix + "gathered", tensor.type,
                                               {layers, rows, tensor.shape[2]});
    for (int64_t layer = 0; layer < layers; ++layer) {
      layers_.push_back({.states = states + layer * plan_.rows * row_bytes,
                         .rows = plan_.rows,
                         .row_bytes = row_bytes,
                         .gathered = rows == 0
                                         ? nullptr
                                         : static_cast<char*>(gathered) + layer * rows * row_bytes,
                         .gathered_rows = rows});
    }
  }

  Frame& frame_;  // Used only while binding.
  const Case& given_;
  bool in_place_;
  bool per_layer_;
  int32_t zero_row_;
  isobit_state_plan_args plan_{};
  std::vector<isobit_state_layer> layers_;
  const void* table_ = nullptr;
  std::list<Tensor> zeros_;
};

template <void (Step::*kPlan)()>
Invoke bind_step(Frame& frame) {
  const auto step = std::make_shared<Step>(frame);
  (*step.*kPlan)();
  return [step](const Context& context, isobit_stream stream) { step->run(context, stream); };
}

}  // namespace

void add_state_adapters(std::vector<Adapter>& list) {
  list.push_back({"state_gather", bind_step<&Step::plan_on_host>,
                  [] { return state_conformance_cases("state_gather"); }, kDigests,
                  [] { return state_workloads("state_gather"); }});
  list.push_back({"state_plan", bind_step<&Step::plan_on_device>,
                  [] { return state_conformance_cases("state_plan"); }, kDigests,
                  [] { return state_workloads("state_plan"); }});
}

}  // namespace isobit::tools
