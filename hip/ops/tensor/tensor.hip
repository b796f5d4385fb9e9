// The launches of the family.
#include "ops/tensor/argsort_kernel.h"
#include "ops/tensor/map_kernel.h"
#include "ops/tensor/sum_kernels.h"

namespace isobit {
namespace {

// Whether a tensor is made of runs that start on 16 bytes.
bool has_runs(const tensor::Map& map, const numerics::Rows& rows,
              int64_t tensor::Offsets::* stride) {
  if (map.dimensions[0].strides.*stride != 1 || !rows.is_aligned()) return false;
  for (int d = 1; d < map.rank; ++d) {
    if (map.dimensions[d].strides.*stride * rows.size() % 16 != 0) return false;
  }
  return true;
}

bool allows_runs(const tensor::Map& map) {
  using tensor::Offsets;
  const tensor::Dimension& inner = map.dimensions[0];
  return inner.size % device::kRun == 0 && has_runs(map, map.x, &Offsets::x) &&
         has_runs(map, map.y, &Offsets::y) &&
         (inner.strides.other == 0 ||
          (map.is_arithmetic() && has_runs(map, map.other, &Offsets::other)));
}

template <class Op, class Item>
void launch_items(const Call& call, const tensor::Map& map) {
  using Kernel = tensor::MapKernel<Item>;
  typename Kernel::Params params{map};
  tensor::Dimension& inner = params.map.dimensions[0];
  inner.strides.advance(map.dimensions[0].strides, Item::kSize - 1);
  inner.size /= Item::kSize;
  params.map.count /= Item::kSize;
  for (int d = 0; d < map.rank; ++d) params.sizes[d] = params.map.dimensions[d].size;
  platform::launch<Op, kGeneric, Kernel>(
      call, {ceil_div(int64_t{params.map.count}, Kernel::kThreads)}, params);
}

template <class Op>
void launch_tensor_map(const Call& call, const tensor::Map& map) {
  if (allows_runs(map)) return launch_items<Op, tensor::RunItem>(call, map);
  launch_items<Op, tensor::ElementItem>(call, map);
}

template <class Op, class Kernel>
void launch_on_rows(const Call& call, const typename Op::Problem& args) {
  platform::launch<Op, kGeneric, Kernel>(call, {ceil_div(args.rows, Kernel::kRows)}, args);
}

void launch_argsort(const Call& call, const isobit_argsort_args& args) {
  using Kernel = tensor::ArgsortKernel;
  platform::launch<op::argsort, kGeneric, Kernel>(
      call, {args.rows, ceil_div(args.width, Kernel::kThreads)}, args);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(copy, launch_tensor_map<op::copy>);
ISOBIT_DEFINE_LAUNCHER(gather_rows, launch_tensor_map<op::gather_rows>);
ISOBIT_DEFINE_LAUNCHER(scatter_rows, launch_tensor_map<op::scatter_rows>);
ISOBIT_DEFINE_LAUNCHER(arithmetic, launch_tensor_map<op::arithmetic>);
ISOBIT_DEFINE_LAUNCHER(clamp, launch_tensor_map<op::clamp>);
ISOBIT_DEFINE_LAUNCHER(softmax, (launch_on_rows<op::softmax, tensor::SoftmaxKernel>));
ISOBIT_DEFINE_LAUNCHER(sum_rows, (launch_on_rows<op::sum_rows, tensor::SumKernel>));
ISOBIT_DEFINE_LAUNCHER(argsort, launch_argsort);

}  // namespace isobit
