// From checked arguments to launches.
#pragma once

#include "isobit/linear.h"
#include "ops/linear/layout.h"

namespace isobit {
class Layout;
}

namespace isobit::linear {

void describe_weight(Layout& d);
Weight weight_of(const isobit_linear_weight& checked);

// Where the parts of rounded activations lie, in bytes from their start. `experts` may be 0.
struct RoundedLayout {
  RoundedLayout(int64_t rows, int64_t inputs, isobit_precision precision, int64_t experts);

  [[nodiscard]] Rounded at(void* start) const;
  // With room to align it.
  [[nodiscard]] int64_t workspace_bytes() const { return bytes + kLineBytes; }

  bool grouped;
  int32_t slots;
  int64_t ratios;
  int64_t units;
  int64_t row_of_slot;
  int64_t batches;
  int64_t bytes;
};

void check_pack(const isobit_context& context, const isobit_linear_pack_args& args);

void run_pack(const isobit_context& context, const isobit_linear_pack_args& args,
              isobit_stream stream);
void run_expand(const isobit_context& context, const isobit_linear_expand_args& args,
                isobit_stream stream);
void run_round(const isobit_context& context, const isobit_linear_round_args& args,
               isobit_stream stream);
void run_product(const isobit_context& context, const isobit_linear_args& args,
                 isobit_stream stream);
void run_finish(const isobit_context& context, const isobit_linear_finish_args& args,
                isobit_stream stream);

}  // namespace isobit::linear
