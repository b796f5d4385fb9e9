#include "platform/sim/gates.h"

#include <array>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "platform/sim/cluster.h"

namespace isobit::sim {
namespace {

struct Copy {
  void* target;
  const void* source;  // Null for a value that was sent.
  uint32_t bytes;
  std::array<uint8_t, 16> value = {};
};

struct Gate {
  int arrivals = 0;
  int missing = 0;
  int64_t bytes = 0;
  uint32_t parity = 0;  // Of the round in progress.
  std::vector<Copy> copies;
  std::vector<int> waiting;
};

// Shared memory is poisoned for each block, so a gate that this block has set up holds its place.
thread_local std::unordered_map<void*, Gate> gates;

Gate& gate_at(void* place) {
  if (std::memcmp(place, static_cast<void*>(&place), sizeof place) != 0) {
    report_fault("uses a gate that has not been set up");
  }
  return gates[place];
}

void wake_all(Gate& gate) {
  for (const int thread : gate.waiting) wake(thread);
  gate.waiting.clear();
}

void end_round_if_due(Gate& gate) {
  if (gate.missing != 0 || gate.bytes != 0) return;
  gate.parity ^= 1;
  gate.missing = gate.arrivals;
  wake_all(gate);
}

}  // namespace

void set_up_gate(void* gate, int arrivals) {
  std::memcpy(gate, static_cast<void*>(&gate), sizeof gate);
  gates[gate] = {arrivals, arrivals};
}

void arrive_at_gate(void* gate, uint32_t bytes) {
  Gate& state = gate_at(gate);
  if (state.missing == 0) report_fault("arrives at a gate twice in one round");
  state.bytes += bytes;
  --state.missing;
  end_round_if_due(state);
}

void start_copy(void* gate, void* target, const void* source, uint32_t bytes) {
  if ((reinterpret_cast<uintptr_t>(target) | reinterpret_cast<uintptr_t>(source) | bytes) % 16 !=
      0) {
    report_fault("starts a bulk copy that is not of whole aligned vectors");
  }
  std::memset(target, kPoison, bytes);
  Gate& state = gate_at(gate);
  state.copies.push_back({target, source, bytes});
  wake_all(state);
}

void start_own_copy(void* gate, void* target, const void* source, uint32_t bytes) {
  static constexpr uint8_t kZeros[16] = {};
  if ((reinterpret_cast<uintptr_t>(target) | reinterpret_cast<uintptr_t>(source)) % bytes != 0) {
    report_fault("starts a copy that is not aligned to its size");
  }
  std::memset(target, kPoison, bytes);
  Gate& state = gate_at(gate);
  state.bytes += bytes;
  state.copies.push_back({target, source == nullptr ? kZeros : source, bytes});
  wake_all(state);
}

void send_value(void* gate, void* target, const void* value, uint32_t bytes) {
  Gate& state = gate_at(gate);
  Copy& copy = state.copies.emplace_back(Copy{target, nullptr, bytes});
  std::memcpy(copy.value.data(), value, copy.bytes);
  std::memset(target, kPoison, copy.bytes);
  wake_all(state);
}

void await_gate(void* gate, uint32_t parity) {
  Gate& state = gate_at(gate);
  while (state.parity == parity) {
    if (state.copies.empty()) {
      state.waiting.push_back(thread_in_cluster());
      if (!sleep()) return;
      continue;
    }
    for (const Copy& copy : state.copies) {
      std::memcpy(copy.target, copy.source != nullptr ? copy.source : copy.value.data(),
                  copy.bytes);
      state.bytes -= copy.bytes;
    }
    state.copies.clear();
    end_round_if_due(state);
  }
}

}  // namespace isobit::sim
