// --force replaces what an earlier command wrote, and nothing of the user's.
#include <unistd.h>

#include "checkpoint/dequantize.h"
#include "files/staged_output.h"
#include "isobit/checkpoint/fixture.h"
#include "support/backends.h"

namespace isobit::test {
namespace {
namespace fs = std::filesystem;
using Names = std::vector<std::string>;

// The safetensors library's order of keys.
std::string library_weights() {
  return raw_safetensors(
      R"({"__metadata__":{"format":"pt"},"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})",
      "w");
}

// The parameter says whether outputs keep their record. The first release wrote none.
class EarlierOutput : public CheckpointTest, public testing::WithParamInterface<bool> {
 protected:
  EarlierOutput() {
    add_four_bit("a.weight", {64, 64});
    save();
    put("config.json", "{}");
    put("extra/tokenizer.json", "{}");
  }

  void make_output() const {
    fs::remove_all(output_);
    ASSERT_EQ(dequantize().code, 0);
    if (!GetParam()) fs::remove(output_ / ".isobit-output");
  }

  void expect_kept(const Path& name, const std::string& text, const std::string& message) const {
    fs::create_directories((output_ / name).parent_path());
    tools::write_file(output_ / name, text);
    expect_refused({message}, [&] { return dequantize({"--force"}); });
    EXPECT_EQ(tools::read_text(output_ / name), text);
  }
};

TEST_P(EarlierOutput, IsReplacedWhetherShardedOrNot) {
  make_output();
  EXPECT_EQ(dequantize({"--force", "--dtype", "f32"}).code, 0);
  EXPECT_EQ(output_tensors().at("a.weight").type, "F32");
  fs::rename(input_ / "model.safetensors", input_ / "a.safetensors");
  tools::write_tensors(input_ / "b.safetensors", {{"b", text_tensor("b")}}, {});
  make_output();
  EXPECT_EQ(dequantize({"--force"}).code, 0);
}

TEST_P(EarlierOutput, WithAFileAddedOrChangedIsKept) {
  for (const char* name : {"notes.txt", ".git/HEAD", "extra/mine.json", "extra/tokenizer.json"}) {
    make_output();
    expect_kept(name, "[]", "--force would lose " + (output_ / name).string());
  }
  for (const char* name : {"model.safetensors", "adapter.safetensors"}) {
    make_output();
    expect_kept(name, library_weights(), "--force");
  }
  make_output();
  fs::create_symlink(input_, output_ / "source");
  expect_refused({"would lose", "source"}, [&] { return dequantize({"--force"}); });
}

TEST_P(EarlierOutput, OnlyARecordShowsWhetherTheConfigWasEdited) {
  make_output();
  tools::write_file(output_ / "config.json", "[]\n");
  EXPECT_EQ(dequantize({"--force"}).code, GetParam() ? 2 : 0);
}

TEST_P(EarlierOutput, AFileSavedDuringTheWorkIsKept) {
  make_output();
  const tools::RewriteRequest request{
      .input = input_, .output = output_, .replace = true, .progress = [&](int64_t, int64_t) {
        tools::write_file(output_ / "notes.txt", "precious");
      }};
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  EXPECT_TRUE(contains(error_of([&] { dequantize_checkpoint(context, request); }), "would lose"));
  EXPECT_TRUE(fs::exists(output_ / "notes.txt"));
}

TEST_P(EarlierOutput, InsideTheInputIsNotCopiedAndCanBeReplaced) {
  output_ = input_ / "extra/first";
  make_output();
  EXPECT_EQ(dequantize({"--force"}).code, 0);
  make_output();
  put("extra/other/model.safetensors", library_weights());
  output_ = input_ / "second";
  EXPECT_TRUE(contains(dequantize().err, "left out extra/first"));
  EXPECT_EQ(names_in(output_ / "extra"), (Names{"other", "tokenizer.json"}));
}

INSTANTIATE_TEST_SUITE_P(Recorded, EarlierOutput, testing::Bool());

class UsersFiles : public EarlierOutput {};

TEST_F(UsersFiles, AreNotAnEarlierOutput) {
  constexpr const char* kMessage = "is not an earlier output";
  tools::write_file(output_, "precious");
  expect_refused({kMessage}, [&] { return dequantize({"--force"}); });
  fs::remove(output_);
  expect_kept("config.json", "{}", kMessage);
  expect_kept("model.safetensors", library_weights(), kMessage);
  expect_kept(".isobit-output", "isobit-output 2\n", "does not start with 'isobit-output 1'");
  fs::remove_all(output_);
  fs::create_directory(output_);
  EXPECT_EQ(dequantize({"--force"}).code, 0);
}

TEST_F(UsersFiles, AreNotReplacedByACommandThatWritesOneFile) {
  const std::string name = "lut_dequantize/fp4-f16-n63-b64";
  const Path dumped = scratch_ / (name + ".safetensors");
  const Path result = scratch_ / "result";
  for (const auto& [path, words] :
       {std::pair{dumped, Names{"conform", "--filter", name, "--dump", scratch_.path()}},
        {result, {"conform", "--filter", name, "--report", result, "--backend", "cpu"}},
        {result, {"run", dumped, "-o", result, "--backend", "cpu"}}}) {
    fs::create_directories(path.parent_path());
    for (const char* text :
         {"{}", R"(On "isobit-conformance", "isobit_case_version" and "output_of")"}) {
      tools::write_file(path, text);
      EXPECT_TRUE(contains(run_isobit(words).err, "exists and is not"));
      EXPECT_EQ(tools::read_text(path), text);
    }
    tools::write_file(path, "");
    EXPECT_EQ(run_isobit(words).code, 0);
    EXPECT_EQ(run_isobit(words).code, 0);
  }
  EXPECT_TRUE(contains(run_isobit({"bench", "--json", result, "--backend", "cpu"}).err,
                       "exists and is not"));
}

TEST_F(UsersFiles, AnUnreadableFolderIsNamed) {
  put("extra/private/key", "secret");
  fs::permissions(input_ / "extra/private", fs::perms::none);
  Names words{program("isobit"), "dequantize", input_, "-o", output_, "--backend", "cpu"};
  if (geteuid() == 0) {
    words.insert(words.begin(), {"setpriv", "--bounding-set=-dac_override,-dac_read_search",
                                 "--inh-caps=-dac_override,-dac_read_search"});
  }
  expect_refused({"cannot read the folder " + (input_ / "extra/private").string(), "denied"},
                 [&] { return Process(words).wait(); });
  fs::permissions(input_ / "extra/private", fs::perms::owner_all);
}

}  // namespace
}  // namespace isobit::test
