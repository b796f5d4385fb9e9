#include <cstdint>
#include <cstdlib>
#include <sstream>

#include "conformance/compare.h"
#include "conformance/scrutiny.h"
#include "fuzz/input.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace isobit::tools;
  isobit::test::expect_success_or_refusal([&] {
    const Report report = parse_report({reinterpret_cast<const char*>(data), size});
    if (parse_report(to_json(report)).cases != report.cases) std::abort();
    gaps_in_evidence(report);
    std::ostringstream table;
    const bool agrees = compare_reports({{"a", report}, {"b", report}}, false, table);
    if (agrees != (report.failed_cases() == 0 && report.failures.empty())) std::abort();
  });
  return 0;
}
