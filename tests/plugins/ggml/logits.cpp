// logits MODEL OUT [NAME=VALUE...]
// Runs one seeded sequence in llama.cpp, in the company that the options give it, and writes every
// logit of it. Exit codes: 0 done, 1 llama.cpp failed.
#include <llama-cpp.h>

#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace {

std::map<std::string, std::string> options = {
    {"device", "isobit-cpu"},  // Or several with commas, or none for llama.cpp's own code.
    {"length", "136"},
    {"ubatch", "512"},
    {"sequences", "1"},
    {"threads", "2"},
    {"unified", "0"},
    {"swa_full", "0"},
    {"flash", "auto"},
    {"cache", "f16"},
    {"layers", "999"},
    {"cache_on_device", "1"},
    {"callback", "0"},  // Stops after each node, so that none can be joined.
    // What happens half-way: none, evict (the other sequences), copy (from another), restore,
    // shift.
    {"event", "none"},
};

int number(const char* name) { return std::stoi(options.at(name)); }

void require(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

llama_model_ptr load(const char* path) {
  std::vector<ggml_backend_dev_t> devices;
  std::istringstream names(options["device"] == "none" ? "" : options["device"]);
  for (std::string name; std::getline(names, name, ',');) {
    devices.push_back(ggml_backend_dev_by_name(name.c_str()));
    require(devices.back() != nullptr, "there is no such device");
  }
  devices.push_back(nullptr);
  llama_model_params params = llama_model_default_params();
  params.devices = devices.data();
  params.n_gpu_layers = number("layers");
  llama_model_ptr model(llama_model_load_from_file(path, params));
  require(model != nullptr, "loading failed");
  return model;
}

llama_context_ptr make_context(llama_model* model) {
  llama_context_params params = llama_context_default_params();
  params.n_seq_max = number("sequences");
  params.n_ctx = (number("length") + 256) * params.n_seq_max;
  params.n_batch = 2048;
  params.n_ubatch = number("ubatch");
  params.n_threads = params.n_threads_batch = number("threads");
  params.kv_unified = number("unified") != 0;
  params.swa_full = number("swa_full") != 0;
  params.offload_kqv = number("cache_on_device") != 0;
  params.op_offload = options["device"] != "none";
  if (options["flash"] == "off") params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  const std::map<std::string, ggml_type> types{{"f32", GGML_TYPE_F32},
                                               {"f16", GGML_TYPE_F16},
                                               {"bf16", GGML_TYPE_BF16},
                                               {"q8_0", GGML_TYPE_Q8_0}};
  params.type_k = params.type_v = types.at(options["cache"]);
  if (number("callback") != 0) params.cb_eval = [](ggml_tensor*, bool, void*) { return true; };
  llama_context_ptr context(llama_init_from_model(model, params));
  require(context != nullptr, "making a context failed");
  return context;
}

class Run {
 public:
  Run(llama_context* context, int vocabulary, std::ostream& out)
      : context_(context), vocabulary_(vocabulary), out_(out) {}

  // Feeds `count` tokens of the watched text as sequence `watched`. For every fourth one, each
  // sequence from 1 to `others` gets a token of its own text.
  void feed(int count, llama_seq_id watched, int others) {
    llama_batch batch = llama_batch_init(count * (others + 1), 0, 1);
    const auto add = [&](llama_seq_id sequence, bool is_watched) {
      const int at = batch.n_tokens++;
      batch.token[at] =
          static_cast<llama_token>((is_watched ? text_ : other_text_)() % vocabulary_);
      batch.pos[at] = is_watched ? position++ : other_positions_[sequence]++;
      batch.n_seq_id[at] = 1;
      batch.seq_id[at][0] = sequence;
      batch.logits[at] = is_watched ? 1 : 0;
    };
    for (int token = 0; token < count; ++token) {
      for (int other = 1; other <= others && token % 4 == 0; ++other) add(other, false);
      add(watched, true);
    }
    const bool decoded = llama_decode(context_, batch) == 0;
    for (int at = 0; decoded && at < batch.n_tokens; ++at) {
      if (batch.logits[at] == 0) continue;
      out_.write(reinterpret_cast<const char*>(llama_get_logits_ith(context_, at)),
                 std::streamsize{vocabulary_} * 4);
    }
    llama_batch_free(batch);
    require(decoded, "decoding failed");
  }

  llama_pos position = 0;

 private:
  llama_context* context_;
  int vocabulary_;
  std::ostream& out_;
  std::mt19937 text_{1};        // NOLINT(bugprone-random-generator-seed)
  std::mt19937 other_text_{2};  // NOLINT(bugprone-random-generator-seed)
  std::map<llama_seq_id, llama_pos> other_positions_;
};

void restore(llama_context* context) {
  std::vector<uint8_t> state(llama_state_seq_get_size(context, 0));
  require(llama_state_seq_get_data(context, state.data(), state.size(), 0) > 0, "saving failed");
  llama_memory_seq_rm(llama_get_memory(context), 0, -1, -1);
  require(llama_state_seq_set_data(context, state.data(), state.size(), 0) > 0, "restoring failed");
}

void run(const char* path, std::ostream& out) {
  const llama_model_ptr model = load(path);
  const llama_context_ptr context = make_context(model.get());
  llama_memory_t memory = llama_get_memory(context.get());
  Run run(context.get(), llama_vocab_n_tokens(llama_model_get_vocab(model.get())), out);
  const std::string event = options["event"];
  const int length = number("length");
  int others = number("sequences") - 1;
  if (event == "none") return run.feed(length, 0, others);

  const llama_seq_id first = event == "copy" ? others-- : 0;
  run.feed(length / 2, first, others);
  if (event == "copy") {
    llama_memory_seq_cp(memory, first, 0, -1, -1);
  } else if (event == "restore") {
    restore(context.get());
  } else if (event == "shift") {
    llama_memory_seq_rm(memory, 0, 4, 24);
    llama_memory_seq_add(memory, 0, 24, -1, -20);
    run.position -= 20;
  } else {
    require(event == "evict", "there is no such event");
    for (; others > 0; --others) llama_memory_seq_rm(memory, others, -1, -1);
  }
  run.feed(length - length / 2, 0, others);
}

}  // namespace

int main(int count, char** arguments) {
  try {
    require(count >= 3, "usage: logits MODEL OUT [NAME=VALUE...]");
    for (int index = 3; index < count; ++index) {
      const std::string option = arguments[index];
      const size_t equals = option.find('=');
      options.at(option.substr(0, equals)) = option.substr(equals + 1);
    }
    llama_log_set(
        [](ggml_log_level level, const char* text, void*) {
          if (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR) std::cerr << text;
        },
        nullptr);
    ggml_backend_load_all();
    std::ofstream out(arguments[2], std::ios::binary);
    run(arguments[1], out);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "logits: " << error.what() << '\n';
    return 1;
  }
}
