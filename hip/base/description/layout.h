// Describes one struct of the API: its fields, their limits, and the rules between them.
//
// Texts are expressions (see include/isobit/describe.h). Fields are checked in the order in which
// they are added. docs/extending.md has an example.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/arguments.h"
#include "isobit/describe.h"

// A member of the struct that is called Args where this is used.
#define FIELD(name) ::isobit::member_of<decltype(Args::name)>(#name, offsetof(Args, name))

namespace isobit {

struct Member {
  const char* name;
  int offset;
  int bytes;
  isobit_storage storage;
};

template <class T>
constexpr Member member_of(const char* name, size_t offset) {
  isobit_storage storage = ISOBIT_STORAGE_STRUCT;
  if (std::is_same_v<T, int32_t>) storage = ISOBIT_STORAGE_I32;
  if (std::is_same_v<T, int64_t>) storage = ISOBIT_STORAGE_I64;
  if (std::is_same_v<T, float>) storage = ISOBIT_STORAGE_F32;
  if (std::is_pointer_v<T>) storage = ISOBIT_STORAGE_POINTER;
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  return {name, static_cast<int>(offset), static_cast<int>(sizeof(T)), storage};
}

// A function of a checked struct, whatever the struct's type.
class SizeQuery {
 public:
  SizeQuery() = default;
  template <class Args>
  SizeQuery(int64_t (*function)(const Args&))  // NOLINT(google-explicit-constructor)
      : function_(reinterpret_cast<Erased>(function)), call_([](Erased erased, const void* args) {
          return reinterpret_cast<decltype(function)>(erased)(*static_cast<const Args*>(args));
        }) {}

  explicit operator bool() const { return function_ != nullptr; }
  int64_t operator()(const void* args) const { return call_(function_, args); }

 private:
  using Erased = void (*)();
  Erased function_ = nullptr;
  int64_t (*call_)(Erased, const void*) = nullptr;
};

inline constexpr const char* kFloats = "f32 f16 bf16";

class Layout;

class Field : public isobit_field {
 public:
  Field(Layout& owner, const Member& member, isobit_role kind);

  Field& optional();
  Field& flat();
  Field& power_of_two();
  Field& not_negative();
  Field& within(int64_t least, int64_t most);
  Field& multiple_of(int64_t factor);
  Field& one_of(std::initializer_list<int64_t> values);
  Field& aligned(int to);
  Field& only_when(std::string_view condition);
  Field& zero_means(std::string_view value);
  // Elements before `first` are not read, and the tensor may go on past its shape.
  Field& read_from(std::string_view first);
  // Adds the fields that hold a tensor's strides, the outermost first.
  Field& strided(std::initializer_list<Member> members);
  // Its limits do not bind a call that has nothing to do.
  Field& if_work();
  // Callers from before it was added have a struct that ends here.
  Field& appended();

  [[nodiscard]] bool is_tensor() const;
  [[nodiscard]] bool is_optional() const { return (flags & ISOBIT_FIELD_OPTIONAL) != 0; }
  [[nodiscard]] bool is_flat() const { return (flags & ISOBIT_FIELD_FLAT) != 0; }
  [[nodiscard]] bool is_read() const {
    return role == ISOBIT_ROLE_INPUT || role == ISOBIT_ROLE_UPDATED;
  }
  [[nodiscard]] bool is_written() const { return is_tensor() && role != ISOBIT_ROLE_INPUT; }

  int bytes;
  bool needs_work = false;
  SizeQuery size_query;

 private:
  friend class Layout;
  Field& choose_from(std::vector<isobit_choice> list);

  Layout& owner_;
  std::vector<isobit_choice> choice_list_;
};

class Layout : public isobit_layout {
 public:
  // In `message`, "$name" is the field's full name and "{expression}" its value.
  struct Rule {
    const char* condition;
    const char* message;
    bool needs_work = false;
    void if_work() { needs_work = true; }
  };
  // While `condition` holds, two tensors may overlap; if `exactly`, only by being the same.
  struct Sharing {
    const char* a;
    const char* b;
    const char* condition;
    bool exactly;
  };
  struct Use {
    const char* tensor;
    const char* condition;
    const char* first;
    const char* end;
  };

  Layout(std::string_view struct_name, size_t size, bool has_struct_size = true);
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;
  virtual ~Layout();

  Field& reserved(const Member& member);
  Field& number(const Member& member);
  Field& count(const Member& member, int64_t most = kMaxElements);   // A number from 0 up.
  Field& extent(const Member& member, int64_t most = kMaxElements);  // A count that shapes give.
  Field& flag(const Member& member);
  Field& choice(const Member& member, std::initializer_list<isobit_choice> choices);
  Field& dtype(const Member& member, std::string_view types = kFloats);
  Field& handle(const Member& member);

  // `type` is a list of types of one width, a dtype field, or a tensor whose type this one shares.
  Field& input(const Member& member, std::string_view type, std::string_view shape);
  Field& output(const Member& member, std::string_view type, std::string_view shape);
  Field& updated(const Member& member, std::string_view type, std::string_view shape);
  // Bytes whose number the library works out. The caller gives its own in `size`.
  Field& input(const Member& member, SizeQuery needed);
  Field& output(const Member& member, const Member& size, SizeQuery needed);
  Field& workspace(const Member& member, const Member& size, SizeQuery needed);

  // A struct within this one, or one that it points to. `describe` adds its fields.
  template <class Inner>
  Field& nested(const Member& member, std::string_view struct_name, void (*describe)(Layout&)) {
    constexpr bool kSized = requires(Inner inner) { inner.struct_size; };
    return add_nested(member, std::make_unique<Layout>(struct_name, sizeof(Inner), kSized),
                      describe);
  }

  // These may name the fields of nested structs too, as "weight.rows".
  Rule& rule(std::string_view condition, std::string_view message);
  void may_be(std::string_view output, std::string_view other);
  void may_overlap(std::string_view output, std::string_view other,
                   std::string_view condition = "1");
  // Narrows what the call touches, for the checks of null pointers and overlap.
  void uses(std::string_view tensor, std::string_view first, std::string_view end);
  void uses_only_when(std::string_view tensor, std::string_view condition);
  // Unless this is given, a call has work if one of its outputs has elements.
  void has_work_when(std::string_view condition) { work = keep(condition); }

  // By offset. Fails unless the fields fill the struct.
  [[nodiscard]] std::vector<const Field*> ordered_fields() const;

  // A copy that lives as long as the layout.
  const char* keep(std::string_view text);

  std::vector<std::unique_ptr<Field>> fields;
  std::vector<Rule> rules;
  std::vector<Sharing> sharings;
  std::vector<Use> narrowings;
  const char* work = nullptr;

 private:
  friend class Field;
  Field& add(const Member& member, isobit_role role);
  Field& add_tensor(const Member& member, isobit_role role, std::string_view type,
                    std::string_view shape);
  Field& add_queried(const Member& member, isobit_role role, const Member* size, SizeQuery needed);
  Field& add_nested(const Member& member, std::unique_ptr<Layout> inner, void (*describe)(Layout&));

  std::vector<std::unique_ptr<Layout>> nested_;
  std::vector<std::unique_ptr<std::string>> texts_;
};

// The parts of `text` between separators, without the spaces round them.
std::vector<std::string_view> split(std::string_view text, char separator);

// The bytes of one element of a type such as "bf16", or 0 if there is no such type.
int type_width(std::string_view type);

}  // namespace isobit
