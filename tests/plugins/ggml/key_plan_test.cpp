#include "ggml/key_plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

namespace isobit::ggml {
namespace {

constexpr uint16_t kMinusInfinity = 0xfc00;
constexpr int64_t kFirstSlot = 1024;

// A query's keys as isobit would find them: their cells in order, and the first one's place in a
// tile.
struct Keys {
  std::vector<int64_t> cells;
  int64_t place = 0;
  bool operator==(const Keys&) const = default;
};

// Carries a plan out by the rules of isobit/attention.h. Cells count through all streams.
std::vector<Keys> follow(const KeyPlan& plan, int64_t cells) {
  std::map<int64_t, int64_t> cell_in_slot;
  for (const KeyPlan::Span& span : plan.seen) {
    for (int64_t slot = span.first; slot < span.end; ++slot) cell_in_slot[slot] = slot - kFirstSlot;
  }
  for (const KeyPlan::Gather& gather : plan.gathers) {
    for (int64_t cell = 0; cell < gather.cells; ++cell) {
      const int64_t slot = plan.slots.at(gather.slots + cell);
      EXPECT_LT(slot, plan.pages * kPageSize);
      if (slot < 0) continue;
      EXPECT_TRUE(
          cell_in_slot.emplace(slot, gather.stream * cells + gather.first_cell + cell).second);
    }
  }
  std::vector<Keys> found;
  for (const KeyPlan::Call& call : plan.calls) {
    EXPECT_EQ(call.first_query, std::ssize(found));
    for (int64_t sequence = 0; sequence < call.sequences; ++sequence) {
      const int64_t queries =
          plan.words[call.q_offsets + sequence + 1] - plan.words[call.q_offsets + sequence];
      const int64_t length = plan.words[call.kv_lengths + sequence];
      for (int64_t end = length - queries + 1; end <= length; ++end) {
        const int64_t begin = call.window == 0 ? 0 : std::max<int64_t>(end - call.window, 0);
        Keys& keys = found.emplace_back(Keys{{}, begin % kPageSize});
        for (int64_t at = begin; at < end; ++at) {
          const int64_t page =
              plan.words[call.page_table + sequence * call.columns + at / kPageSize];
          keys.cells.push_back(cell_in_slot.at(page * kPageSize + at % kPageSize));
        }
      }
    }
  }
  return found;
}

// A cache whose sequences take cells in some order, and the queries of one batch on it.
struct Scene {
  int64_t cells = 0;
  std::vector<uint64_t> stamps;
  std::vector<uint16_t> mask;
  std::vector<int32_t> positions;
  std::vector<Keys> expected;

  void add_stream(std::mt19937& random, int64_t queries, int64_t window, bool scattered) {
    const int64_t base = std::ssize(stamps);
    stamps.resize(base + cells);
    std::vector<int64_t> free(cells);
    std::iota(free.rbegin(), free.rend(), base);
    if (scattered) std::ranges::shuffle(free, random);
    uint64_t clock = 0;
    const auto write = [&](std::vector<int64_t>& sequence) {
      sequence.push_back(free.back());
      free.pop_back();
      stamps[sequence.back()] = ++clock;
    };
    std::vector<int64_t> shared;
    for (int64_t count = random() % 2 * (random() % 150); count > 0; --count) write(shared);
    std::vector<std::vector<int64_t>> sequences(1 + random() % 3, shared);
    for (int64_t count = random() % 300; count > 0; --count) {
      write(sequences[random() % sequences.size()]);
    }
    for (size_t which = 0; queries > 0; --queries) {
      if (random() % 4 == 0) which = random() % sequences.size();
      write(sequences[which]);
      add_query(sequences[which], window);
    }
  }

  void add_query(const std::vector<int64_t>& sequence, int64_t window) {
    const int64_t length = std::ssize(sequence);
    // A negative window stands for chunks of that size, whose queries see unequal numbers of keys.
    const int64_t begin = window < 0    ? (length - 1) / -window * -window
                          : window == 0 ? 0
                                        : std::max<int64_t>(length - window, 0);
    positions.push_back(static_cast<int32_t>(length - 1));
    expected.push_back({{sequence.begin() + begin, sequence.end()}, begin % kPageSize});
    mask.resize(mask.size() + cells, kMinusInfinity);
    for (const int64_t cell : expected.back().cells) mask[mask.size() - cells + cell % cells] = 0;
  }

  [[nodiscard]] KeyPlan plan(int64_t streams) const {
    const int64_t queries = std::ssize(positions) / streams;
    return plan_keys({streams, queries, cells, mask.data(), cells, queries * cells, stamps.data(),
                      cells, positions, kFirstSlot});
  }
};

TEST(KeyPlan, EachQueryGetsItsKeysInOrderAndInTheirTiles) {
  int in_place = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const int64_t window = std::array{0, 1, 37, 128, 200, -50}[seed % 6];
    const int64_t streams = 1 + random() % 2;
    const int64_t queries = 1 + random() % 60;
    Scene scene{.cells = 512};
    for (int64_t stream = 0; stream < streams; ++stream) {
      scene.add_stream(random, queries, window, random() % 2 == 0);
    }
    const KeyPlan plan = scene.plan(streams);
    ASSERT_TRUE(follow(plan, scene.cells) == scene.expected) << "seed " << seed;
    in_place += plan.in_place ? 1 : 0;
    // Memory and launches grow with the sequences, and not with the queries.
    if (window == 0 || window > 1) {
      EXPECT_LE(plan.pages, streams * 3 * 5) << "seed " << seed;
      EXPECT_LE(std::ssize(plan.gathers), streams * 3) << "seed " << seed;
      EXPECT_EQ(plan.calls.size(), 1) << "seed " << seed;
    }
  }
  EXPECT_GT(in_place, 10);
  EXPECT_LT(in_place, 100);
}

TEST(KeyPlan, AnyMaskOfSeenAndHiddenCellsIsFollowed) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    Scene scene{.cells = 5, .stamps = std::vector<uint64_t>(5)};
    for (int query = 0; query < 40; ++query) {
      Keys& keys = scene.expected.emplace_back();
      for (int64_t cell = 0; cell < scene.cells; ++cell) {
        scene.mask.push_back(random() % 2 == 0 ? 0 : kMinusInfinity);
        if (scene.mask.back() == 0) keys.cells.push_back(cell);
      }
      scene.positions.push_back(static_cast<int32_t>(random() % 6));
      const int64_t dropped = scene.positions.back() + 1 - std::ssize(keys.cells);
      keys.place = keys.cells.empty() ? 0 : std::max<int64_t>(dropped, 0);
    }
    ASSERT_TRUE(follow(scene.plan(1), scene.cells) == scene.expected) << "seed " << seed;
  }
}

TEST(KeyPlan, QueriesWithoutAMaskShareTheirPages) {
  const KeyPlan plan = plan_keys({.queries = 9, .cells = 200});
  EXPECT_EQ(plan.pages, 2);
  Keys all{std::vector<int64_t>(200)};
  std::iota(all.cells.begin(), all.cells.end(), 0);
  EXPECT_TRUE(follow(plan, 200) == std::vector(9, all));
}

}  // namespace
}  // namespace isobit::ggml
