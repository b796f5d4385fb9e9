// Where attention's cases differ from its description: with the attribute "page_size", k and v are
// first written into a cache with scattered pages.
#include "operators/attention/adapters.h"

#include <algorithm>
#include <numeric>

#include "harness/binding.h"
#include "harness/few_multiprocessors.h"
#include "isobit/attention.hpp"
#include "numerics/indexing.h"

namespace isobit::tools {
namespace {

constexpr Digest kAttentionDigests[] = {
#include "operators/attention/digests.inc"
};

std::span<const int32_t> checked_offsets(const Case& given, const std::string& name, int64_t end) {
  const auto offsets = given.tensor(name).as<int32_t>();
  require(offsets.front() == 0 && std::ranges::is_sorted(offsets) && offsets.back() <= end,
          "tensor '", name, "' must start at 0, never fall, and end by ", end);
  return offsets;
}

// Gives each sequence its pages, in an order that looks random. Page 0 stays unused.
class Paging {
 public:
  Paging(std::span<const int32_t> kv_offsets, int64_t page_size, int64_t keys)
      : page_size_(page_size), slots_(keys, -1) {
    for (size_t i = 1; i < kv_offsets.size(); ++i) {
      lengths_.push_back(kv_offsets[i] - kv_offsets[i - 1]);
      offsets_.push_back(offsets_.back() +
                         static_cast<int32_t>(ceil_div(lengths_.back(), page_size)));
    }
    pages_.resize(offsets_.back());
    std::iota(pages_.begin(), pages_.end(), 1);
    Generator generator("pages");
    for (int64_t i = std::ssize(pages_) - 1; i > 0; --i) {
      std::swap(pages_[i], pages_[generator.between(0, i)]);
    }
    for (size_t i = 0; i < lengths_.size(); ++i) {
      for (int32_t key = 0; key < lengths_[i]; ++key) {
        slots_[kv_offsets[i] + key] =
            pages_[offsets_[i] + key / page_size] * page_size + key % page_size;
      }
    }
  }

  [[nodiscard]] int64_t pages() const { return std::ssize(pages_) + 1; }
  [[nodiscard]] Tensor slots() const { return Tensor::of("I64", {std::ssize(slots_)}, slots_); }

  // As an engine does with the pages that have left a window.
  void free_pages(std::span<const int32_t> q_offsets, int64_t window) {
    for (size_t i = 0; i < lengths_.size(); ++i) {
      const int64_t first_seen = lengths_[i] - (q_offsets[i + 1] - q_offsets[i]) - window + 1;
      for (int64_t page = 0; page < first_seen / page_size_; ++page) {
        pages_[offsets_[i] + page] = page % 2 == 0 ? 0 : -1;
      }
    }
  }

  void list_as_table(Frame& frame, isobit_attention_args& args) const {
    const int32_t longest = lengths_.empty() ? 0 : std::ranges::max(lengths_);
    args.table_columns = std::max<int64_t>(1, ceil_div(longest, page_size_));
    std::vector<int32_t> table(args.sequences * args.table_columns, -1);
    for (size_t i = 0; i < lengths_.size(); ++i) {
      std::copy(pages_.begin() + offsets_[i], pages_.begin() + offsets_[i + 1],
                table.begin() + static_cast<int64_t>(i) * args.table_columns);
    }
    args.page_table = upload(frame, "page_table", table);
    args.kv_lengths = upload(frame, "kv_lengths", lengths_);
  }

  void list_in_a_row(Frame& frame, isobit_attention_args& args) const {
    std::vector<int32_t> last = lengths_;
    for (int32_t& length : last) {
      if (length > 0) length = static_cast<int32_t>((length - 1) % page_size_) + 1;
    }
    args.page_offsets = upload(frame, "page_offsets", offsets_);
    args.page_indices = upload(frame, "page_indices", pages_);
    args.listed_pages = std::ssize(pages_);
    args.last_page_lengths = upload(frame, "last_page_lengths", last);
  }

 private:
  static const int32_t* upload(Frame& frame, const char* name, const std::vector<int32_t>& values) {
    return frame.input<int32_t>(name, Tensor::of("I32", {std::ssize(values)}, values));
  }

  int64_t page_size_;
  std::vector<int32_t> lengths_;
  std::vector<int32_t> offsets_{0};
  std::vector<int32_t> pages_;
  std::vector<int64_t> slots_;
};

// The cache starts as NaNs.
void move_to_cache(Frame& frame, const Paging& paging, isobit_attention_args& args) {
  args.pages = paging.pages();
  const int64_t heads = args.pages * args.page_size * args.kv_heads;
  const isobit_attention_append_args append{
      .dtype = args.kv_dtype,
      .tokens = args.keys,
      .kv_heads = args.kv_heads,
      .width = args.width,
      .value_width = args.value_width,
      .k = std::exchange(args.k, nullptr),
      .v = std::exchange(args.v, nullptr),
      .slots = frame.input<int64_t>("slots", paging.slots()),
      .pages = args.pages,
      .page_size = args.page_size,
      .cache = frame.storage("cache", 2 * heads * (args.width + args.value_width)),
      .cache_steps = static_cast<float*>(frame.storage("cache_steps", 8 * heads))};
  attention_append(frame.context(), append);
  frame.machine().synchronize();
  args.cache = append.cache;
  args.cache_steps = append.cache_steps;
  args.kv_offsets = nullptr;
}

Invoke bind_attention(Frame& frame) {
  constexpr int64_t kLargestPage = 1 << 16;
  const Case& given = frame.given();
  Binding binding(frame, "attention");
  binding.rename("out_dtype", "dtype").read_inputs();
  if (given.has_tensor("cache") || given.has_tensor("kv_lengths")) return binding.finish();
  const auto q_offsets = checked_offsets(given, "q_offsets", binding.get("tokens"));
  const auto kv_offsets = checked_offsets(given, "kv_offsets", binding.get("keys"));
  const int64_t page_size = given.integer("page_size", 0);
  if (page_size == 0) return binding.finish();
  require(page_size > 0 && page_size <= kLargestPage, "attribute 'page_size' is ", page_size,
          ", not from 1 to ", kLargestPage);
  require(!given.has_tensor("kv_positions"), "tensor 'kv_positions' is for plain keys alone");

  auto args = binding.set_pointer("workspace", nullptr).add_outputs().as<isobit_attention_args>();
  args.page_size = page_size;
  Paging paging(kv_offsets, page_size, args.keys);
  move_to_cache(frame, paging, args);
  if (args.window > 0) paging.free_pages(q_offsets, args.window);
  if (given.integer("page_list", 0) != 0) {
    paging.list_in_a_row(frame, args);
  } else {
    paging.list_as_table(frame, args);
  }
  args.workspace_bytes = attention_workspace_bytes(args);
  args.workspace = frame.workspace(args.workspace_bytes);
  return [args](const Context& context, isobit_stream stream) { attend(context, args, stream); };
}

Invoke bind_attention_on_few(Frame& frame) {
  return on_few_multiprocessors(frame.given(), bind_attention(frame));
}

}  // namespace

void add_attention_adapters(std::vector<Adapter>& list) {
  list.push_back({"attention_append", bind_described, append_conformance_cases, kAttentionDigests,
                  append_workloads});
  list.push_back({"attention", bind_attention_on_few, attention_conformance_cases,
                  kAttentionDigests, attention_workloads});
}

}  // namespace isobit::tools
