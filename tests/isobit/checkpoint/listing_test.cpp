#include "checkpoint/listing.h"

#include <sstream>

#include "isobit/checkpoint/fixture.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

using tools::Json;

class Listing : public CheckpointTest {
 protected:
  Listing() {
    add_four_bit("h.0.attn.c_attn.weight", {6, 64}, {.nested_block_size = 256});
    add_plain("wte.weight", random_.normal("F16", {5, 3}));
    put("config.json", "\xef\xbb\xbf{\"model_type\": \"gpt2\"}\r\n");
    save();
  }

  [[nodiscard]] std::string bytes_at(const Json& place) const {
    const tools::File file = tools::File::open(input_ / place.at("file").get<std::string>());
    return file.read_text(place.at("offset"), place.at("bytes"));
  }

  [[nodiscard]] std::string decoded(const std::string& lines) const {
    const tools::Checkpoint checkpoint(input_);
    std::istringstream names(lines);
    std::ostringstream out;
    tools::decode_named(Context({.backend = ISOBIT_BACKEND_CPU}), tools::find_layers(checkpoint),
                        names, out);
    return out.str();
  }

  static std::string text_of(const tools::Tensor& tensor) {
    return {tensor.bytes.begin(), tensor.bytes.end()};
  }
};

TEST_F(Listing, NamesThePlainModelsTensorsAndWhereTheirBytesLie) {
  const Outcome got = run_isobit({"inspect", input_});
  ASSERT_EQ(got.code, 0) << got.err;
  const Json listing = Json::parse(got.out);
  EXPECT_EQ(listing.at("isobit_listing_version"), 1);
  EXPECT_EQ(listing.at("config").at("model_type"), "gpt2");
  const Json& tensors = listing.at("tensors");
  ASSERT_EQ(tensors.size(), 2);
  EXPECT_EQ(bytes_at(tensors.at("wte.weight")), text_of(tensors_.at("wte.weight")));

  const std::string name = "h.0.attn.c_attn.weight";
  const Json& layer = tensors.at(name);
  EXPECT_EQ(layer.at("shape"), Json({64, 6}));
  EXPECT_EQ(layer.at("transposed"), true);
  const Json& matrix = layer.at("matrices").at(0);
  EXPECT_EQ(matrix.at("format"), "nf4");
  EXPECT_EQ(matrix.at("block"), Json({1, 64}));
  for (const auto& [role, suffix] : {std::pair{"codes", ""},
                                     {"scales", ".absmax"},
                                     {"nested_scales", ".nested_absmax"},
                                     {"nested_table", ".nested_quant_map"}}) {
    EXPECT_EQ(bytes_at(matrix.at("tensors").at(role)), text_of(tensors_.at(name + suffix)));
  }
}

TEST_F(Listing, DecodesEachTensorThatIsNamed) {
  add_four_bit("a.weight", {3, 64});
  add_four_bit("b.weight", {2, 64});
  save();
  EXPECT_EQ(decoded("b.weight\r\na.weight"),
            text_of(expected_.at("b.weight")) + text_of(expected_.at("a.weight")));
  EXPECT_THROW(static_cast<void>(decoded("c.weight\n")), Error);
}

TEST_F(Listing, RefusesWhatDequantizeRefuses) {
  tensors_["h.0.attn.c_attn.rotation"] = random_.normal("F16", {64});
  save();
  expect_refused({"rotation"}, [&] { return run_isobit({"inspect", input_}); });
  EXPECT_EQ(run_isobit({"inspect", input_, "--assume-harmless", "rotation"}).code, 0);
}

}  // namespace
}  // namespace isobit::test
