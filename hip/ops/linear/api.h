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
