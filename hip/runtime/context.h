#pragma once

#include <memory>
#include <vector>

#include "base/process.h"
#include "base/thread_pool.h"
#include "runtime/call.h"
#include "runtime/tuning/tuning.h"

// Copyable, so that the tools can derive one that forces a variant or records its launches.
struct isobit_context {
  isobit::Device device;
  isobit::tuning::Tuning tuning;
  std::shared_ptr<isobit::ThreadPool> threads;
  std::vector<isobit::Launch>* trace = nullptr;
  isobit::ProcessMark process;
  bool integer_route = false;
};
