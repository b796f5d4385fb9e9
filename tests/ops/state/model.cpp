#include "ops/state/model.h"

#include <algorithm>
#include <set>

#include "isobit/state.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Tensor;

struct Entry {
  int64_t from;
  int64_t to;
  bool is_main;
  bool is_reset;
};

bool is_pad(const Case& given, int64_t index) {
  return given.has_attribute("pad") && given.integer("pad") == index;
}

int64_t main_count(const Case& given) {
  return given.has_attribute("in_place") ? 0 : given.integer("n_seqs");
}

std::vector<Entry> entries_of(const Case& given) {
  std::vector<Entry> entries;
  for (int64_t i = 0; i < given.tensor("source").count(); ++i) {
    Entry entry{given.tensor("source").as<int32_t>()[i], i, i < main_count(given),
                given.has_tensor("reset") && given.tensor("reset").bytes[i] != 0};
    if (!entry.is_main && given.has_tensor("destination")) {
      entry.to = given.tensor("destination").as<int32_t>()[i];
      if (is_pad(given, entry.to)) continue;
    } else if (!entry.is_main) {
      entry.to += given.integer("head");
    }
    if (!is_pad(given, entry.from)) entries.push_back(entry);
  }
  return entries;
}

int fault_of(const std::vector<Entry>& entries, int64_t zero_row, int64_t rows) {
  const auto outside = [&](int64_t row) { return row < 0 || row >= rows; };
  int fault = zero_row != -1 && outside(zero_row) ? ISOBIT_STATE_FAULT_ROW : -1;
  std::set<int64_t> written;
  for (const Entry& entry : entries) {
    if ((!entry.is_reset && outside(entry.from)) || (!entry.is_main && outside(entry.to))) {
      return ISOBIT_STATE_FAULT_ROW;
    }
    if (fault < 0 && !entry.is_main && !written.insert(entry.to).second) {
      fault = ISOBIT_STATE_FAULT_DUPLICATE;
    }
  }
  return fault;
}

void apply(const std::vector<Entry>& entries, int64_t zero_row, Tensor& states, Tensor& gathered) {
  const int64_t bytes = tools::byte_count(states.type, {states.shape[2]});
  for (int64_t layer = 0; layer < states.shape[0]; ++layer) {
    const auto row = [&](Tensor& tensor, int64_t index) {
      return tensor.bytes.begin() + (layer * tensor.shape[1] + index) * bytes;
    };
    if (zero_row != -1) std::fill_n(row(states, zero_row), bytes, 0);
    Tensor before = states;
    for (const Entry& entry : entries) {
      const auto to = row(entry.is_main ? gathered : states, entry.to);
      std::fill_n(to, bytes, 0);
      if (!entry.is_reset) std::copy_n(row(before, entry.from), bytes, to);
    }
  }
}

}  // namespace

tools::Tensors state_model(const Case& given) {
  const std::vector<Entry> entries = entries_of(given);
  int64_t zero_row = given.integer("zero_row", -1);
  if (is_pad(given, zero_row)) zero_row = -1;
  const int fault = fault_of(entries, zero_row, given.tensor("states").shape[1]);

  tools::Tensors outputs;
  for (const std::string prefix : {"", "conv_"}) {
    if (!given.has_tensor(prefix + "states")) continue;
    Tensor& states = outputs[prefix + "states"] = given.tensor(prefix + "states");
    const std::string name = prefix + "gathered";
    Tensor gathered =
        given.has_tensor(name)
            ? given.tensor(name)
            : Tensor::make(states.type, {states.shape[0], main_count(given), states.shape[2]});
    if (fault < 0) apply(entries, zero_row, states, gathered);
    if (!given.has_attribute("in_place")) outputs[name] = gathered;
  }
  if (given.has_attribute("report_faults")) {
    outputs["faults"] = Tensor::make("U8", {8});
    if (fault >= 0) outputs["faults"].bytes[fault] = 1;
  }
  return outputs;
}

}  // namespace isobit::test
