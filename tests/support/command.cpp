#include "support/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace isobit::test {
namespace fs = std::filesystem;

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "isobit-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) tools::fail_from_errno("create", pattern);
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> names_in(const Path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

Process::Process(const std::vector<std::string>& words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, (streams_ / "out").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, 2, (streams_ / "err").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  errno = posix_spawnp(&id_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (errno != 0) tools::fail_from_errno("run", words[0]);
}

Outcome Process::wait() {
  int status = 0;
  rusage usage{};
  wait4(id_, &status, 0, &usage);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          tools::read_text(streams_ / "out"), tools::read_text(streams_ / "err"),
          usage.ru_maxrss * 1024};
}

Path program(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

Outcome run_isobit(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), program("isobit"));
  return Process(arguments).wait();
}

Path source_root() {
  // Binaries that were carried to another machine run from the root of the tree there.
  return fs::exists(ISOBIT_SOURCE_DIR) ? Path(ISOBIT_SOURCE_DIR) : fs::current_path();
}

}  // namespace isobit::test
