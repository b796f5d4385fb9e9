// sample MODEL.gguf PROMPT SEED
// Continues a prompt in llama.cpp, drawing each token with isobit's sampler. With the back end
// loaded, every machine prints the same text.
#include <llama-cpp.h>

#include <array>
#include <iostream>
#include <isobit/isobit.hpp>
#include <string>
#include <vector>

namespace {

constexpr int kNewTokens = 32;
constexpr float kTemperature = 0.8F;
constexpr float kTopP = 0.95F;

void require(bool condition, const char* message) {
  if (!condition) throw std::runtime_error(message);
}

std::vector<llama_token> tokenize(const llama_vocab* vocab, const std::string& text) {
  const auto into = [&](llama_token* tokens, int32_t room) {
    return llama_tokenize(vocab, text.data(), static_cast<int32_t>(text.size()), tokens, room, true,
                          true);
  };
  std::vector<llama_token> tokens(-into(nullptr, 0));
  into(tokens.data(), static_cast<int32_t>(tokens.size()));
  return tokens;
}

void generate(const char* path, const std::string& prompt, int64_t seed) {
  ggml_backend_load_all();
  require(ggml_backend_reg_by_name("isobit") != nullptr, "set GGML_BACKEND_PATH to the back end");
  // isobit lists its GPUs first, and then the CPU.
  std::array<ggml_backend_dev_t, 2> devices{
      ggml_backend_reg_dev_get(ggml_backend_reg_by_name("isobit"), 0), nullptr};
  llama_model_params placement = llama_model_default_params();
  placement.devices = devices.data();
  const llama_model_ptr model(llama_model_load_from_file(path, placement));
  require(model != nullptr, "the model did not load");
  const llama_vocab* vocab = llama_model_get_vocab(model.get());
  std::vector<llama_token> tokens = tokenize(vocab, prompt);
  require(!tokens.empty(), "the prompt is empty");

  llama_context_params sizes = llama_context_default_params();
  sizes.n_ctx = sizes.n_batch = tokens.size() + kNewTokens;
  const llama_context_ptr context(llama_init_from_model(model.get(), sizes));
  require(context != nullptr, "the context could not be made");

  // llama.cpp hands the logits over in host memory, and the CPU draws what a GPU would.
  const isobit::Context cpu({.backend = ISOBIT_BACKEND_CPU});
  const int64_t vocabulary = llama_vocab_n_tokens(vocab);
  const isobit::Memory workspace(cpu, isobit::sampling_workspace_bytes(1, vocabulary));
  auto position = static_cast<int32_t>(tokens.size());
  for (int step = 0; step < kNewTokens; ++step, ++position) {
    const llama_batch batch =
        llama_batch_get_one(tokens.data(), static_cast<int32_t>(tokens.size()));
    require(llama_decode(context.get(), batch) == 0, "decoding failed");
    llama_token token = -1;
    float logprob = 0;
    isobit::sample(cpu, {.dtype = ISOBIT_F32,
                         .rows = 1,
                         .vocabulary = vocabulary,
                         .logits = llama_get_logits_ith(context.get(), -1),
                         .seeds = &seed,
                         .positions = &position,
                         .temperature = &kTemperature,
                         .top_p = &kTopP,
                         .tokens = &token,
                         .logprob = &logprob,
                         .workspace = workspace.get(),
                         .workspace_bytes = workspace.size()});
    require(token >= 0, "the logits are not numbers");
    if (llama_vocab_is_eog(vocab, token)) break;
    std::string piece(-llama_token_to_piece(vocab, token, nullptr, 0, 0, true), '\0');
    llama_token_to_piece(vocab, token, piece.data(), static_cast<int32_t>(piece.size()), 0, true);
    std::cout << piece << std::flush;
    tokens = {token};
  }
  std::cout << '\n';
}

}  // namespace

int main(int count, char** arguments) {
  try {
    require(count == 4, "usage: sample MODEL.gguf PROMPT SEED");
    generate(arguments[1], arguments[2], std::stoll(arguments[3]));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "sample: " << error.what() << '\n';
    return 1;
  }
}
