// The output appears whole or not at all, and nothing that was there is lost.
#include <csignal>

#include "checkpoint/dequantize.h"
#include "files/staged_output.h"
#include "isobit/checkpoint/fixture.h"
#include "support/backends.h"

namespace isobit::test {
namespace {
namespace fs = std::filesystem;
using Names = std::vector<std::string>;

class CheckpointOutput : public CheckpointTest {
 protected:
  CheckpointOutput() {
    add_four_bit("a.weight", {64, 64});
    add_four_bit("b.weight", {64, 64});
    save();
    put("earlier", "copied");
    EXPECT_EQ(dequantize().code, 0);
    fs::remove(input_ / "earlier");
  }

  void expect_nothing_changed() const {
    EXPECT_EQ(names_in(scratch_.path()), (Names{input_.filename(), output_.filename()}));
    EXPECT_EQ(output_names(), (Names{"earlier", "model.safetensors"}));
    EXPECT_EQ(tools::read_tensors(input_ / "model.safetensors").tensors, tensors_);
  }
};

TEST_F(CheckpointOutput, AnExistingOneIsKeptUnlessForced) {
  expect_refused({"exists; pass --force"});
  expect_nothing_changed();
  ASSERT_EQ(dequantize({"--force"}).code, 0);
  EXPECT_EQ(output_names(), Names{"model.safetensors"});
  EXPECT_EQ(names_in(scratch_.path()).size(), 2);
}

TEST_F(CheckpointOutput, ForceNeverReplacesTheInput) {
  put("original/notes.txt", "precious");
  for (const Path& output : {input_, input_ / ".", scratch_.path(), input_ / "model.safetensors",
                             input_ / "original", input_ / "original/notes.txt"}) {
    const Outcome outcome = run_isobit({"dequantize", input_, "-o", output, "--force"});
    EXPECT_EQ(outcome.code, 2);
    EXPECT_TRUE(contains(outcome.err, "would replace the input"));
  }
  expect_nothing_changed();
}

// The file size limit fails a write part-way, as a full disk does.
TEST_F(CheckpointOutput, AFailedWriteLeavesTheEarlierOne) {
  const Outcome outcome =
      Process({"bash", "-c", "ulimit -f 12; exec \"$@\"", "-", program("isobit"), "dequantize",
               input_, "-o", output_, "--force", "--backend", "cpu"})
          .wait();
  EXPECT_EQ(outcome.code, 2);
  EXPECT_TRUE(contains(outcome.err, "cannot write"));
  expect_nothing_changed();
}

TEST_F(CheckpointOutput, AnInterruptLeavesTheEarlierOne) {
  for (const int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, SIG_DFL);  // A shell's background job starts with SIGINT ignored.
    const tools::RewriteRequest request{
        .input = input_, .output = output_, .replace = true, .progress = [=](int64_t, int64_t) {
          std::raise(signal);
        }};
    const Context context({.backend = ISOBIT_BACKEND_CPU});
    EXPECT_TRUE(
        contains(error_of([&] { dequantize_checkpoint(context, request); }), "interrupted"));
    expect_nothing_changed();
  }
}

TEST_F(CheckpointOutput, MemoryDoesNotGrowWithTheCheckpoint) {
  setenv("ASAN_OPTIONS", "quarantine_size_mb=0", 1);  // Or the command would keep what it frees.
  const auto peak = [&](int64_t rows) {
    const std::string state = R"({"quant_type":"nf4","blocksize":64,"dtype":"bfloat16","shape":[)" +
                              std::to_string(rows) + ",4096]}";
    tensors_["a.weight.quant_state.bitsandbytes__nf4"] = text_tensor(state);
    tools::Header header;
    for (const auto& [name, tensor] : tensors_) header.tensors[name] = {tensor.type, tensor.shape};
    header.tensors["a.weight"].shape = {rows * 2048};
    header.tensors["a.weight.absmax"].shape = {rows * 64};
    header.tensors["plain"] = {"F32", {rows * 512}};
    // Sparse, so that this process, whose size its child inherits, stays small.
    fs::remove(input_ / "model.safetensors");
    const tools::File file = tools::File::create(input_ / "model.safetensors");
    file.write(0, tools::lay_out(header));
    for (const auto& [name, tensor] : tensors_)
      file.write(header.tensors[name].offset, tensor.bytes);
    const Outcome outcome = dequantize({"--force", "--backend", "cpu"});
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    return outcome.peak_bytes;
  };
  const int64_t small = peak(2048);
  EXPECT_LT(peak(32768), small + (16 << 20));
}

}  // namespace
}  // namespace isobit::test
