// Where each element lives is written as the manuals give it, from element to lane and register:
// the PTX ISA's "Matrix Fragments for mma.m16n8k32", and the register layouts of AMD's CDNA and
// RDNA ISA guides, as AMD's Matrix Instruction Calculator prints them. platform/matrix.h maps the
// other way, so the two check each other.
#include "platform/sim/matrix.h"

#include <array>

#include "platform/sim/simulator.h"

namespace isobit::sim {
namespace {

struct Place {
  int lane;
  int index;  // Of a byte in a lane's A or B registers, or of a D register.
};

struct Layout {
  int lanes;
  int columns;
  int depth;
  Place (*a)(int i, int k);
  Place (*b)(int j, int k);
  Place (*d)(int i, int j);
  bool mirrored = false;  // Lanes 16 to 31 must repeat the operands of lanes 0 to 15.
};

template <int kBytesInLane>
Place amd_operand(int i, int k) {
  return {16 * (k / kBytesInLane) + i, k % kBytesInLane};
}

template <int kRegisters>
Place amd_result(int i, int j) {
  return {16 * (i / kRegisters) + j, i % kRegisters};
}

constexpr std::array<Layout, 5> kLayouts{{
    {32, 8, 32,
     [](int i, int k) {
       return Place{4 * (i % 8) + k % 16 / 4, 8 * (k / 16) + 4 * (i / 8) + k % 4};
     },
     [](int j, int k) { return Place{4 * j + k % 16 / 4, 4 * (k / 16) + k % 4}; },
     [](int i, int j) { return Place{4 * (i % 8) + j / 2, 2 * (i / 8) + j % 2}; }},
    {64, 16, 16, amd_operand<4>, amd_operand<4>, amd_result<4>},
    {64, 16, 32, amd_operand<8>, amd_operand<8>, amd_result<4>},
    {32, 16, 16, amd_operand<16>, amd_operand<16>,
     [](int i, int j) { return Place{16 * i % 32 + j, i / 2}; }, true},
    {32, 16, 16, amd_operand<8>, amd_operand<8>, amd_result<8>},
}};

struct Offer {
  Instruction instruction;
  MatrixRegisters registers;
};

using Operand = std::array<std::array<int8_t, 32>, 16>;

const Offer& offer_of(std::span<void* const> lanes, int lane) {
  return *static_cast<const Offer*>(lanes[lane]);
}

Operand gather(std::span<void* const> lanes, const Layout& layout, bool is_a, int first_lane) {
  Operand operand{};
  for (int i = 0; i < (is_a ? 16 : layout.columns); ++i) {
    for (int k = 0; k < layout.depth; ++k) {
      const Place place = is_a ? layout.a(i, k) : layout.b(i, k);
      const MatrixRegisters& registers = offer_of(lanes, first_lane + place.lane).registers;
      const uint32_t word = (is_a ? registers.a : registers.b)[place.index / 4];
      operand[i][k] = static_cast<int8_t>(word >> (8 * (place.index % 4)));
    }
  }
  return operand;
}

const char* execute(std::span<void* const> lanes) {
  const Instruction instruction = offer_of(lanes, 0).instruction;
  const Layout& layout = kLayouts.at(static_cast<size_t>(instruction));
  if (std::ssize(lanes) != layout.lanes) return "uses a matrix instruction of another wave size";
  const Operand a = gather(lanes, layout, true, 0);
  const Operand b = gather(lanes, layout, false, 0);
  if (layout.mirrored &&
      (a != gather(lanes, layout, true, 16) || b != gather(lanes, layout, false, 16))) {
    return "gives a matrix instruction operands that differ between the halves of the wave";
  }
  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < layout.columns; ++j) {
      int32_t sum = 0;
      for (size_t k = 0; k < a[i].size(); ++k) sum += a[i][k] * b[j][k];
      const Place place = layout.d(i, j);
      offer_of(lanes, place.lane).registers.d[place.index] += sum;
    }
  }
  return nullptr;
}

}  // namespace

void multiply(Instruction instruction, const MatrixRegisters& registers) {
  Offer offer{instruction, registers};
  run_on_wave(execute, &offer);
}

}  // namespace isobit::sim
