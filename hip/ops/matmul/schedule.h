// Decides which variant takes which rows of a product. No choice here changes a bit.
#pragma once

#include "ops/matmul/operators.h"
#include "runtime/context.h"

namespace isobit::matmul {

void schedule(const isobit_context& context, const Product& product, isobit_stream stream);

// For a y that overlaps x: all of x goes to the workspace before any of y is written.
void schedule_in_place(const isobit_context& context, const Product& product, isobit_stream stream);

}  // namespace isobit::matmul
