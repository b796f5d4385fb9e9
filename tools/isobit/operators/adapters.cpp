// The register of adapters, one list for each family.
#include "operators/gptq/adapters.h"
#include "harness/adapter.h"
#include "operators/lut/adapters.h"
#include "operators/matmul/adapters.h"
#include "operators/mhc/adapters.h"
#include "operators/ngram/adapters.h"
#include "operators/quantize/adapters.h"
#include "operators/state/adapters.h"

namespace isobit::tools {

std::span<const Adapter> adapters() {
  static const std::vector<Adapter> all = [] {
    std::vector<Adapter> list;
    add_lut_adapters(list);
    add_quantize_adapters(list);
    add_ngram_adapters(list);
    add_state_adapters(list);
    add_gptq_adapters(list);
    add_mhc_adapters(list);
    add_matmul_adapters(list);
    return list;
  }();
  return all;
}

}  // namespace isobit::tools
