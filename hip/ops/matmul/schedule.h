// Decides which variant takes which rows of a product. No choice here changes a bit.
#pragma once

#include "ops/matmul/operators.h"
#include "runtime/context.h"

namespace isobit::matmul {

void schedule(const isobit_context& context, const Product& product, isobit_stream stream);

}  // namespace isobit::matmul
