// The AMD host path, under the recording executor: every built target is present, with features
// in its name, and after them a GPU that the build has no code for.
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "config.h"
#include "files/json.h"
#include "platform/gpu.h"
#include "platform/runtime.h"
#include "runtime/context.h"
#include "runtime/operators.h"
#include "runtime/tuning/targets.h"
#include "support/backends.h"
#include "support/command.h"

namespace isobit::test {
namespace {

using tools::Json;

constexpr const char* kSmallCase = "lut_dequantize/fp4-f16-n63-b64";

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream in(text);
  return {std::istream_iterator<std::string>(in), {}};
}

std::string library(const std::string& name) { return program("../lib/lib" + name + ".so"); }

class StandIn : public testing::Test {
 protected:
  StandIn() {
    std::string gpus;
    for (const std::string& target : targets_) gpus += target + ":sramecc+:xnack-,";
    setenv("ISOBIT_STAND_IN_GPUS", (gpus + "gfx803:xnack-").c_str(), 1);
    setenv("ISOBIT_STAND_IN_EXECUTOR", library("isobit_recorder").c_str(), 1);
    setenv("ISOBIT_RECORDER_FILE", record_.c_str(), 1);
  }

  static Context open(int gpu) { return Context({.backend = ISOBIT_BACKEND_GPU, .device = gpu}); }

  // Runs the unmodified command, with these settings on top of the fixture's.
  static Outcome run(const std::string& arguments, const std::string& setting = "A=B") {
    std::vector<std::string> words{"env", "LD_PRELOAD=" + library("isobit_stand_in"), setting,
                                   program("isobit")};
    for (const std::string& word : words_of(arguments)) words.push_back(word);
    return Process(words).wait();
  }

  // Those since the last call.
  std::vector<Json> launches() {
    std::vector<Json> found;
    std::ifstream in(record_);
    for (std::string line; std::getline(in, line);) found.push_back(Json::parse(line));
    std::filesystem::remove(record_);
    return found;
  }

  const std::vector<std::string> targets_ = words_of(ISOBIT_ARCHITECTURES);
  Scratch scratch_;
  const Path record_ = scratch_ / "launches";
};

std::string_view table_choice(const std::string& target, const Launch& launch) {
  const std::string_view chosen =
      tuning::choice(operators()[find_operator(launch.op)].rows, tuning::target_for(target).table,
                     launch.shape_class);
  return chosen.empty() ? "generic" : chosen;
}

// By its symbol, which names one variant, or has a bit for each of those that share the kernel.
bool is_kernel_of(const Json& launch, std::string_view op, int variant) {
  const std::string symbol = launch["kernel"];
  const std::string named = concat("op::", op, ", ");
  const size_t at = symbol.find(named);
  if (at == std::string::npos) return false;
  const unsigned long number = std::stoul(symbol.substr(at + named.size()));
  const bool is_shared = symbol.find("SharedBy<") != std::string::npos;
  const std::string threads = concat(is_shared ? ">, " : named, is_shared ? 0 : variant, ", ",
                                     launch["block"][0].get<int>(), ", ");
  return symbol.find(threads) != std::string::npos && (!is_shared || (number >> variant & 1) != 0);
}

TEST_F(StandIn, FeaturesAreDroppedFromATargetsName) {
  for (int gpu = 0; gpu < std::ssize(targets_); ++gpu) {
    const Context context = open(gpu);
    EXPECT_EQ(context.info().architecture, targets_[gpu]);
    EXPECT_TRUE(contains(context.info().tuning, "built-in for " + targets_[gpu] + ","));
    EXPECT_STREQ(context.info().tuning_warnings, "");
  }
  const Outcome plain = run("info", "ISOBIT_STAND_IN_GPUS=" + targets_[0]);
  EXPECT_TRUE(contains(plain.out, "running " + targets_[0] + " code"));
}

// The stand-in refuses a launch beyond the target's limits, so this checks those too.
TEST_F(StandIn, EveryCaseLaunchesItsTablesChoiceFromItsTargetsCode) {
  const std::map<std::string, int> elf_processors{
      {"gfx90a", 0x3f}, {"gfx942", 0x4c}, {"gfx950", 0x4f}, {"gfx1100", 0x41}, {"gfx1201", 0x4e}};
  std::vector<Context> contexts;
  contexts.reserve(targets_.size());
  for (int gpu = 0; gpu < std::ssize(targets_); ++gpu) contexts.push_back(open(gpu));
  for (const tools::Adapter& adapter : tools::adapters()) {
    int tuned_launches = 0;
    int tuned_choices = 0;
    for (const tools::Recipe& recipe : adapter.conformance_cases()) {
      const tools::Case given = recipe.make();
      for (const Context& context : contexts) {
        const std::string target = context.info().architecture;
        SCOPED_TRACE(recipe.name + " on " + target);
        tools::BoundCase bound(context, given);
        launches();
        const std::vector<Launch> trace = bound.run();
        const std::vector<Json> seen = launches();
        ASSERT_EQ(seen.size(), trace.size());
        for (size_t i = 0; i < trace.size(); ++i) {
          const std::string_view choice = table_choice(target, trace[i]);
          // A variant hands the arguments that it cannot take to the generic kernel.
          const bool tuned = trace[i].variant != "generic";
          EXPECT_TRUE(!tuned || trace[i].variant == choice) << trace[i].variant;
          tuned_launches += tuned;
          tuned_choices += choice != "generic";
          const int variant =
              operators()[find_operator(trace[i].op)].find_variant(trace[i].variant);
          EXPECT_TRUE(is_kernel_of(seen[i], trace[i].op, variant)) << seen[i]["kernel"];
          EXPECT_EQ(seen[i]["target"], target);
          if (elf_processors.contains(target)) {
            EXPECT_EQ(seen[i]["elf_processor"], elf_processors.at(target));
          }
        }
      }
    }
    EXPECT_EQ(tuned_launches > 0, tuned_choices > 0) << adapter.op;
  }
}

// The recorder touches no memory, so the tensors need not exist.
TEST_F(StandIn, ATensorTooLargeForOneLaunchIsSplit) {
  const auto address = [](uintptr_t tebibytes) {
    return reinterpret_cast<float*>(tebibytes << 40);  // NOLINT(performance-no-int-to-ptr)
  };
  for (int gpu = 0; gpu < std::ssize(targets_); ++gpu) {
    for (const char* variant : {"", "generic"}) {
      lut_dequantize(tools::with_variant(open(gpu), "lut_dequantize", variant),
                     {.format = ISOBIT_LUT_NF4,
                      .dtype = ISOBIT_BF16,
                      .codes = address(1),
                      .block_size = 64,
                      .absmax = address(2),
                      .count = int64_t{1} << 38,
                      .out = address(3)});
      EXPECT_GT(launches().size(), 1);
    }
  }
}

TEST_F(StandIn, LaunchesBeyondTheHardwaresLimitsAreRefused) {
  const platform::GpuKernel& kernel = *platform::GpuKernel::first;
  std::vector<char> params(4096, 0x5a);
  const auto launch = [&](uint32_t blocks, uint32_t threads, size_t shared_bytes) {
    void* value = params.data();
    return std::string(hipGetErrorString(
        hipLaunchKernel(kernel.function, dim3(blocks), dim3(threads), &value, shared_bytes, {})));
  };
  const uint32_t most = platform::kMaxGridThreadsX / kernel.threads;
  EXPECT_TRUE(contains(launch(most + 1, kernel.threads, 0), "an axis has"));
  EXPECT_TRUE(contains(launch(0, kernel.threads, 0), "an axis has 0 blocks"));
  EXPECT_TRUE(contains(launch(1, kernel.threads + 1, 0), " threads"));
  EXPECT_TRUE(contains(launch(1, kernel.threads, (160 << 10) + 1), "of shared memory"));
  EXPECT_TRUE(launches().empty());

  EXPECT_EQ(launch(most, kernel.threads, 0), "no error");
  const Json seen = launches().at(0);
  EXPECT_EQ(seen["grid"], Json({most, 1, 1}));
  EXPECT_TRUE(seen["arguments"].get<std::string>().starts_with("5a5a5a5a"));
}

TEST_F(StandIn, AnUnknownGpuIsAnErrorAndNeverTheCpu) {
  const Outcome outcome = run("conform", "ISOBIT_STAND_IN_GPUS=gfx803:xnack-");
  EXPECT_EQ(outcome.code, 2);
  EXPECT_TRUE(contains(outcome.err, "gfx803); it was built for " ISOBIT_ARCHITECTURES));
  EXPECT_TRUE(launches().empty());
}

TEST_F(StandIn, AnUnknownGpuDoesNotHideTheOthersReportsAndNoneIsHardware) {
  const Path report = scratch_ / "r.json";
  const Outcome outcome =
      run(concat("conform --device all --filter ", kSmallCase, " --report ", report.string()));
  EXPECT_EQ(outcome.code, 2);
  EXPECT_TRUE(contains(outcome.err, concat("no code for GPU ", targets_.size())));
  for (size_t gpu = 0; gpu < targets_.size(); ++gpu) {
    const Json json = tools::read_json_object(scratch_ / concat("r.", gpu, ".json"));
    EXPECT_EQ(json["architecture"], targets_[gpu]);
    EXPECT_EQ(json["device"], "stand-in " + targets_[gpu]);
    EXPECT_EQ(json["evidence"], "emulator");
    EXPECT_EQ(json["emulator"], "recorder 1");
    // The recorder computes nothing, and the report must not hide that.
    EXPECT_TRUE(json["cases"][kSmallCase].contains("failure"));
  }
}

TEST_F(StandIn, AnUnknownGpuBeforeAKnownOneIsNamedWithTheWayRoundIt) {
  const std::string gpus = "ISOBIT_STAND_IN_GPUS=gfx1036," + targets_[0];
  for (const char* command : {"info", "conform --device 1"}) {
    const Outcome outcome = run(command, gpus);
    EXPECT_EQ(outcome.code, 2);
    EXPECT_TRUE(contains(outcome.err, "none for GPU 0 (gfx1036) before it"));
    EXPECT_TRUE(contains(outcome.err, "HIP_VISIBLE_DEVICES=1"));
  }
}

TEST_F(StandIn, NothingIsTimed) {
  const Path file = scratch_ / "out";
  for (const char* command : {"tune -o ", "bench --json "}) {
    const Outcome outcome =
        run(concat(command, file.string(), " --filter lut_dequantize/nf4-bf16-1024x1024"));
    EXPECT_EQ(outcome.code, 2);
    EXPECT_TRUE(contains(outcome.err, "takes no timings"));
    EXPECT_FALSE(std::filesystem::exists(file));
  }
}

TEST_F(StandIn, BadSettingsAndAFailingExecutorAreNamed) {
  const std::map<std::string, std::string> messages{
      {"ISOBIT_STAND_IN_GPUS=", "set ISOBIT_STAND_IN_GPUS"},
      {"ISOBIT_STAND_IN_GPUS=sm_90", "'sm_90', which is not a target"},
      {"ISOBIT_STAND_IN_EXECUTOR=", "set ISOBIT_STAND_IN_EXECUTOR"},
      {"ISOBIT_STAND_IN_EXECUTOR=./absent.so", "absent.so"},
      {"ISOBIT_STAND_IN_EXECUTOR=libm.so.6", "undefined symbol: isobit_executor"},
      {"ISOBIT_RECORDER_FILE=" + scratch_.path().string(), "recorder failed: cannot write"}};
  for (const auto& [setting, message] : messages) {
    const Outcome outcome = run(concat("conform --filter ", kSmallCase), setting);
    EXPECT_NE(outcome.code, 0) << setting;
    EXPECT_TRUE(contains(outcome.out + outcome.err, message));
  }
}

// A function that it lacked would go to the real runtime.
TEST_F(StandIn, HasEveryHipFunctionThatIsobitCalls) {
  const auto symbols = [](const std::string& file, const char* which) {
    std::set<std::string> names;
    for (const std::string& word : words_of(Process({"nm", "-D", which, file}).wait().out)) {
      if (word.starts_with("hip") || word.starts_with("__hip")) {
        names.insert(word.substr(0, word.find('@')));
      }
    }
    return names;
  };
  const std::set<std::string> served = symbols(library("isobit_stand_in"), "--defined-only");
  for (const std::string& file : {library("isobit"), program("isobit").string()}) {
    const std::set<std::string> called = symbols(file, "--undefined-only");
    EXPECT_TRUE(called.contains("hipLaunchKernel")) << file;
    for (const std::string& name : called) EXPECT_TRUE(served.contains(name)) << name;
  }
}

}  // namespace
}  // namespace isobit::test
