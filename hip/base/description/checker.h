// The checks that follow from a layout. They run on every call, so they work from small tables,
// allocate nothing, and leave all text to messages.cpp.
#pragma once

#include <string>
#include <vector>

#include "base/description/overlap.h"
#include "base/description/schema.h"

namespace isobit {

class Checker {
 public:
  // `name` is the caller's name for the struct, and `prefix` goes before those of its fields.
  explicit Checker(const Layout& layout, const char* name = "args", const std::string& prefix = "");

  // Copies the caller's structs at their full size, fills in what zero means, and checks every
  // limit and rule that binds even a call with nothing to do. Says whether this one has work.
  bool read(const void* given, Record& record) const;

  // The other limits and rules, for a call that has work.
  void check_work_rules(const Record& record) const { check_stage(with_work_, record); }

  // Those, and then the tensors. It fills in dense strides. Unless `allocated`, a required tensor
  // may be null.
  void check_work(Record& record, bool allocated = true) const;

  [[nodiscard]] const Schema& schema() const { return schema_; }

 private:
  static constexpr int kMostTensors = 32;

  struct Limit {
    int64_t low;
    int64_t high;
    uint16_t entry;
    Slot value;
    Slot active;
    bool is_range;  // Whether `low` and `high` say it all.
  };
  struct Rule {
    uint16_t index;
    Slot active;
    Slot holds;
  };
  struct Tensor {
    uint16_t entry;
    Slot address, active, width, first, end;
    bool optional;
    bool written;
    bool plain;  // Dense, of a stated shape, and at any address.
  };
  struct Stage {
    std::vector<Limit> limits;
    std::vector<Rule> rules;
  };

  void check_stage(const Stage& stage, const Record& record) const;
  Region place(const Tensor& tensor, Record& record, bool allocated) const;
  Region place_strided(const Schema::Entry& entry, Record& record) const;
  void check_sharing(int a, const Region& first, int b, const Region& second,
                     const Values& values) const;

  Schema schema_;
  const char* name_;
  std::vector<int> pointed_to_;  // These two are places in the schema's entries.
  std::vector<int> with_fallback_;
  Stage always_;
  Stage with_work_;
  std::vector<Tensor> tensors_;
};

// A struct that a function other than an operator takes, with its checks.
template <class Args>
struct CheckedStruct {
  CheckedStruct(void (*describe)(Layout&), const char* name, const char* prefix = "")
      : layout(name, sizeof(Args)), checker((describe(layout), layout), name, prefix) {}

  // Its tensors are not looked at. It must not point to other structs.
  Args read(const Args* given) const {
    Record record;
    checker.read(given, record);
    return record.as<Args>();
  }

  Args read_with_tensors(const Args* given) const {
    Record record;
    if (checker.read(given, record)) checker.check_work(record);
    return record.as<Args>();
  }

  Layout layout;
  Checker checker;
};

// Whether a value is within a field's limits. A float is given as its bits.
bool is_allowed(const Field& field, int64_t value);

// These are in messages.cpp.
[[noreturn]] void refuse_value(const Schema::Entry& entry, int64_t value);
std::string rule_message(const Schema& schema, const Schema::Rule& rule, const Record& record);

}  // namespace isobit
