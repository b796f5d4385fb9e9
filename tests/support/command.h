// Runs the isobit command as a user would.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "files/file.h"

namespace isobit::test {

using tools::Path;

// A new empty folder, removed with its contents.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

// The names in a folder, hidden ones too, in order.
std::vector<std::string> names_in(const Path& folder);

struct Outcome {
  int code = -1;  // 128 plus the signal, if one ended it.
  std::string out;
  std::string err;
  int64_t peak_bytes = 0;
};

class Process {
 public:
  explicit Process(const std::vector<std::string>& words);
  Outcome wait();

 private:
  Scratch streams_;
  pid_t id_ = 0;
};

// A program in the same folder as the tests.
Path program(const std::string& name);

Outcome run_isobit(std::vector<std::string> arguments);

// The root of the source tree.
Path source_root();

}  // namespace isobit::test
