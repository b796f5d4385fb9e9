// Hopper's barriers in shared memory, and the bulk copies that report to them. A copy's target
// holds NaNs until some thread waits at its gate.
#pragma once

#include <cstdint>

namespace isobit::sim {

void set_up_gate(void* gate, int arrivals);
void arrive_at_gate(void* gate, uint32_t bytes);
void await_gate(void* gate, uint32_t parity);
void start_copy(void* gate, void* target, const void* source, uint32_t bytes);
// One that its thread's arrival will announce. A null source gives zeros.
void start_own_copy(void* gate, void* target, const void* source, uint32_t bytes);

}  // namespace isobit::sim
