#include "pages.h"

#include <atomic>

#include "buffer.h"
#include "settings.h"

namespace isobit::ggml {
namespace {

// llama.cpp does not count kept pages when it fits a model to a device, so they leave this free.
constexpr int64_t kSpareBytes = int64_t{1} << 30;

// Each cell of the tensor is one dense row of heads.
bool fills_its_rows(const ggml_tensor* view) {
  const ggml_tensor* owner = owner_of(view);
  return order_of_cells(view) != nullptr && owner->ne[0] == view->ne[0] * view->ne[2] &&
         (view->ne[2] == 1 || stride_of(view, 2) == view->ne[0]) &&
         (bytes_of(view) - bytes_of(owner)) % owner->nb[1] == 0;
}

struct PageBytes {
  int64_t cache;
  int64_t steps;
};

PageBytes bytes_of_pages(int64_t count, const ggml_tensor* k, const ggml_tensor* v) {
  const int64_t heads = count * kPageSize * k->ne[2];
  return {heads * (k->ne[0] + v->ne[0]) * 2, heads * 2 * 4};
}

isobit_attention_append_args appending(const ggml_tensor* k, const ggml_tensor* v, Pages& pages) {
  return {.dtype = dtype_of(k),
          .kv_heads = k->ne[2],
          .width = k->ne[0],
          .value_width = v->ne[0],
          .pages = pages.count,
          .page_size = kPageSize,
          .cache = pages.cache.get(),
          .cache_steps = static_cast<float*>(pages.steps.get())};
}

// Those that lack either flag, which they are then given.
std::vector<int64_t> take_changed(const KeyPlan& plan, std::span<uint8_t> keys,
                                  std::span<uint8_t> values) {
  std::vector<int64_t> changed;
  for (const KeyPlan::Span& span : plan.seen) {
    const auto first_without = [&](std::span<uint8_t> flags) {
      const void* found = std::memchr(&flags[span.first], 0, span.end - span.first);
      return found != nullptr ? static_cast<const uint8_t*>(found) - flags.data() : span.end;
    };
    for (int64_t cell = std::min(first_without(keys), first_without(values)); cell < span.end;
         ++cell) {
      if ((keys[cell] & values[cell]) == 0) changed.push_back(cell);
      keys[cell] = values[cell] = 1;
    }
  }
  return changed;
}

// Gives the first of the neighbouring cells that `slots` then stand for, or -1. Cells of one page
// become the whole page, with no slot for the others, so that each step makes the very same call.
int64_t make_neighbours(std::vector<int64_t>& slots, int64_t cells) {
  const auto [low, high] = std::ranges::minmax(slots);
  if (low / kPageSize != high / kPageSize) {
    return std::ranges::is_sorted(slots) && high - low == std::ssize(slots) - 1 ? low : -1;
  }
  const int64_t first = low / kPageSize * kPageSize;
  std::vector<int64_t> page(std::min(kPageSize, cells - first), -1);
  for (const int64_t slot : slots) page[slot - first] = slot;
  slots = std::move(page);
  return first;
}

}  // namespace

CellOrder* order_of_cells(const ggml_tensor* view) {
  const size_t cell_bytes = owner_of(view)->nb[1];
  return view->nb[1] == cell_bytes && view->nb[3] % cell_bytes == 0 ? cell_order_of(view) : nullptr;
}

bool PageKeeper::can_keep(const ggml_tensor* k, const ggml_tensor* v) {
  const int64_t cells = ggml_nrows(owner_of(k));
  if (settings().save_memory || !fills_its_rows(k) || !fills_its_rows(v) ||
      ggml_nrows(owner_of(v)) != cells || first_cell_of(k) != first_cell_of(v) ||
      k->nb[3] / k->nb[1] != v->nb[3] / v->nb[1]) {
    return false;
  }
  Kept& kept = kept_[owner_of(k)->data];
  if (const std::array shape{cells, k->ne[2], k->ne[0], v->ne[0]}; kept.shape != shape) {
    static std::atomic<uint64_t> last_id = 0;
    queue_.wait();
    kept = {shape, ++last_id};
    const int64_t count = (cells + kPageSize - 1) / kPageSize;
    const PageBytes bytes = bytes_of_pages(count, k, v);
    const Context& context = queue_.device().context;
    int64_t free = 0;
    int64_t total = 0;
    check(isobit_memory_info(context.get(), &free, &total));
    // The host counts memory as free until it is written.
    for (const auto& [cache, other] : kept_) {
      if (queue_.device().is_cpu()) free -= other.pages.cache.size();
    }
    if (free - bytes.cache - bytes.steps >= kSpareBytes) {
      kept.pages = {count, Memory(context, bytes.cache), Memory(context, bytes.steps)};
    }
  }
  return kept.pages.count != 0;
}

const void* PageKeeper::rows_for_slots(const ggml_tensor* view, int64_t first, Memory& scratch) {
  const ggml_tensor* cache = owner_of(view);
  if (first >= 0) return bytes_of(cache) + first * cache->nb[1];
  const int64_t count = std::ssize(slots_);
  queue_.reserve(scratch, count * cache->nb[1]);
  queue_.call(isobit_gather_rows, {.batches = 1,
                                   .planes = 1,
                                   .rows = count,
                                   .width = cache->ne[0],
                                   .table_rows = ggml_nrows(cache),
                                   .table_dtype = dtype_of(cache),
                                   .ids_dtype = ISOBIT_I64,
                                   .y_dtype = dtype_of(cache),
                                   .table = cache->data,
                                   .ids = slots_on_device_.get(),
                                   .y = scratch.get()});
  return scratch.get();
}

const Pages& PageKeeper::refresh(const ggml_tensor* k, const ggml_tensor* v, const KeyPlan& plan) {
  Kept& kept = kept_.at(owner_of(k)->data);
  std::vector<int64_t> slots = take_changed(plan, order_of_cells(k)->rounded_by(kept.id),
                                            order_of_cells(v)->rounded_by(kept.id));
  if (slots.empty()) return kept.pages;
  const int64_t first = make_neighbours(slots, ggml_nrows(owner_of(k)));
  if (slots != slots_) {
    queue_.upload(slots_on_device_, slots);
    slots_ = std::move(slots);
  }
  isobit_attention_append_args args = appending(k, v, kept.pages);
  args.tokens = std::ssize(slots_);
  args.slots = static_cast<const int64_t*>(slots_on_device_.get());
  args.k = rows_for_slots(k, first, scratch_[0]);
  args.v = rows_for_slots(v, first, scratch_[1]);
  queue_.call(isobit_attention_append, args);
  return kept.pages;
}

const Pages& PageKeeper::gather(const ggml_tensor* k, const ggml_tensor* v, const KeyPlan& plan,
                                const int64_t* slots) {
  shared_.count = std::max<int64_t>(plan.pages, 1);
  const PageBytes bytes = bytes_of_pages(shared_.count, k, v);
  queue_.reserve(shared_.cache, bytes.cache);
  queue_.reserve(shared_.steps, bytes.steps);
  isobit_attention_append_args args = appending(k, v, shared_);
  args.k_token_stride = stride_of(k, 1);
  args.k_head_stride = stride_of(k, 2);
  args.v_token_stride = stride_of(v, 1);
  args.v_head_stride = stride_of(v, 2);
  for (const KeyPlan::Gather& each : plan.gathers) {
    args.tokens = each.cells;
    args.k = bytes_of(k) + each.stream * k->nb[3] + each.first_cell * k->nb[1];
    args.v = bytes_of(v) + each.stream * v->nb[3] + each.first_cell * v->nb[1];
    args.slots = slots + each.slots;
    queue_.call(isobit_attention_append, args);
  }
  return shared_;
}

}  // namespace isobit::ggml
