// A small ggml graph on one of the back end's devices, through ggml's public interface.
#pragma once

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpp.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <vector>

class GraphTest : public testing::Test {
 protected:
  void SetUp() override {
    [[maybe_unused]] static const bool loaded = (ggml_backend_load_all(), true);
    const char* name = std::getenv("ISOBIT_TEST_DEVICE");
    device_ = ggml_backend_dev_by_name(name != nullptr ? name : "isobit-cpu");
    ASSERT_NE(device_, nullptr);
    backend_.reset(ggml_backend_dev_init(device_, nullptr));
  }

  [[nodiscard]] ggml_context* context() const { return context_.get(); }
  [[nodiscard]] ggml_backend_dev_t device() const { return device_; }
  void allocate() { buffer_.reset(ggml_backend_alloc_ctx_tensors(context(), backend_.get())); }

  ggml_status compute(std::initializer_list<ggml_tensor*> results) {
    ggml_cgraph* graph = ggml_new_graph_custom(context(), 64, false);
    for (ggml_tensor* result : results) ggml_build_forward_expand(graph, result);
    return ggml_backend_graph_compute(backend_.get(), graph);
  }

  template <class Element>
  static void set(ggml_tensor* tensor, const std::vector<Element>& values) {
    ASSERT_EQ(values.size() * sizeof(Element), ggml_nbytes(tensor));
    ggml_backend_tensor_set(tensor, values.data(), 0, ggml_nbytes(tensor));
  }

  template <class Element = float>
  static std::vector<Element> get(const ggml_tensor* tensor) {
    std::vector<Element> values(ggml_nelements(tensor));
    ggml_backend_tensor_get(tensor, values.data(), 0, ggml_nbytes(tensor));
    return values;
  }

  // Values that f16 holds.
  std::vector<float> randomize(ggml_tensor* tensor) {
    std::vector<float> values(ggml_nelements(tensor));
    for (float& value : values) value = static_cast<float>(random_() % 2048) / 512 - 2;
    set(tensor, values);
    return values;
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)

 private:
  ggml_backend_dev_t device_ = nullptr;
  ggml_backend_ptr backend_;
  ggml_context_ptr context_{
      ggml_init({.mem_size = 1 << 20, .mem_buffer = nullptr, .no_alloc = true})};
  ggml_backend_buffer_ptr buffer_;
};
