// A layout, compiled: the fields of all its structs in one list, and their expressions in one
// program. The program reads a Record, which holds a copy of each struct.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/description/layout.h"
#include "base/description/program.h"

namespace isobit {

// The outermost struct comes first. It is not copied, because its pointers lead into itself.
struct Record {
  Record() {}  // NOLINT(modernize-use-equals-default): a call would spend longer zeroing it.
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;

  template <class Args>
  [[nodiscard]] const Args& as() const {
    return *reinterpret_cast<const Args*>(bytes.data());
  }
  template <class T>
  void store(int offset, T value) {
    std::memcpy(&bytes[offset], static_cast<const void*>(&value), sizeof(T));
  }

  alignas(8) std::array<unsigned char, 768> bytes;
  Values values;
};

class Schema {
 public:
  static constexpr int kNone = -1;

  // Other entries are named by their place in `entries`.
  struct Entry {
    std::string name;  // In full, as "weight.rows".
    const Field* field;
    int offset;       // In a record.
    int members = 0;  // Where the struct that it leads to starts, or else the one that it is in.
    Slot value = 0;   // With what zero means in place of zero.
    Slot active = 0;  // Whether the call looks at the field.
    int type_from = kNone;   // Of a tensor, as are all that follow.
    int size_field = kNone;  // With a size query.
    Slot width = Program::kOne;
    Slot elements = 0;
    Slot first = 0;  // Those that are touched.
    Slot end = 0;
    std::vector<Slot> shape;
    std::vector<int> strides;
  };
  struct Rule {
    Slot active;
    Slot holds;
    bool needs_work;
    const char* message;
    std::string prefix;
  };
  struct Sharing {
    int a;
    int b;
    Slot allowed;
    bool exactly;
  };

  // Every name starts with `prefix`. The layout must outlive the schema.
  Schema(const Layout& described, const std::string& prefix);

  // These fail for an unknown name.
  [[nodiscard]] int index_of(std::string_view name) const;
  [[nodiscard]] const Entry& operator[](std::string_view name) const {
    return entries[index_of(name)];
  }

  // Compiles expressions whose names lack `prefix`. `into` is this schema's program or a copy.
  // With `names`, it lists the entries that they mention.
  std::vector<Slot> compile(Program& into, std::string_view text, const std::string& prefix,
                            std::vector<int>* names = nullptr) const;

  const Layout& layout;
  std::vector<Entry> entries;
  std::vector<Rule> rules;
  std::vector<Sharing> sharings;
  Program program;
  Slot work = Program::kZero;

 private:
  Slot compile(std::string_view text, const std::string& prefix);
  void add_entries(const Layout& part, const std::string& prefix, int offset);
  void add_expressions(const Layout& part, const std::string& prefix, Slot active);
  void add_tensor(Entry& entry, const std::string& prefix);

  int64_t record_bytes_;
};

// "weight." for "weight.rows".
inline std::string prefix_of(const std::string& name) {
  return name.substr(0, name.rfind('.') + 1);
}

}  // namespace isobit
