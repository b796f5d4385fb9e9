// Forks are counted, since asking for the process id is a system call, and an id can come again.
#include "base/process.h"

#include <pthread.h>

#include <new>

namespace isobit {
namespace {

// Written only in a new child, which has one thread.
uint64_t forks = 0;

// Unlike a function's static, this starts again in a child that was forked half-way through it.
pthread_once_t once = PTHREAD_ONCE_INIT;
bool counting = false;

uint64_t start_counting() {
  pthread_once(&once, [] { counting = pthread_atfork(nullptr, nullptr, [] { ++forks; }) == 0; });
  if (!counting) throw std::bad_alloc();  // The only way in which it can fail.
  return forks;
}

}  // namespace

ProcessMark::ProcessMark() : forks_(start_counting()) {}

bool ProcessMark::is_inherited() const { return forks_ != forks; }

}  // namespace isobit
