#include "checkpoint/model_types.h"

#include <iterator>
#include <set>
#include <span>
#include <sstream>

#include "base/error.h"

namespace isobit::tools {
namespace {

// The words in each text are separated by spaces.
struct Row {
  std::string_view model_types;
  std::string_view text;
};

// These tables hold for transformers 5.17 and 5.27. docs/checkpoints.md says how they were checked.
constexpr Row kRefused[] = {
    {"falcon ibert", "its layers are not torch's own Linear"},
    {"cohere_asr_v2 ergo gradium_phonon_tts gte hrm_text inkling2 inkling2_loop "
     "inkling2_loop_text inkling2_text jina_embeddings_v3 kimi_k25 lara_mini minimax_m3_vl "
     "mistral_large4 molmo2 molmo2_text molmo3 molmo3_text nemo_speechlm nomic_bert ovis2_5 "
     "param2moe qianfan_ocr radio rf_detr sapiens2 sarvam_moe step3p7 tipsv2 tipsv2_text_model "
     "tipsv2_vision_model ultrabert unlimited_ocr",
     "it splits, joins or renames their weights as it loads them"},
    {"granite_speech5_ctc neomme pp_doclayout_v3", "a head shares its weight with one of them"},
    {"llama4 llama4_text", "it expects the experts in another layout"},
    {"reformer", "the model reads their weights itself"}};

constexpr Row kPlain[] = {
    {"canine", "HashBucketCodepointEmbedder_*"},
    {"dac", "codebook"},
    {"deberta", "in_proj"},
    {"deepseek_ocr2", "query_768* query_1024*"},
    {"deepseek_v4", "wo_a"},
    {"gemma3n_text", "prediction_coefs correction_coefs"},
    {"granite_speech5_encoder", "input_linear"},
    {"inkling_mm_model", "audio.encoder"},
    {"kosmos-2.5 pix2struct switch_transformers", "wo"},
    {"layoutlmv2 layoutlmv3 pp_doclayout_v2", "rel_pos*_bias"},
    {"lw_detr mask2former", "query_feat queries_features"},
    {"sam3 sam3_lite_text dab-detr grounding-dino mm-grounding-dino",
     "reference_points patterns proj1"},
    {"sam sam2 sam2_video sam3_tracker sam3_tracker_video sam_hq edgetam edgetam_video",
     "mask_tokens"},
    {"speecht5", "pe_k"},
    {"timesfm2_5", "input_layer"},
    {"unispeech wav2vec2 wav2vec2-conformer", "project_q"},
    {"wavlm", "attention.*_proj"},
    {"wavtokenizer", "norm*.scale norm*.shift"}};

constexpr Row kRenamed[] = {
    {"altclip audio-spectrogram-transformer bailing_hybrid beit cohere_asr conditional_detr "
     "cosmos3_edge cosmos3_omni d_fine deepseek_ocr2 deepseek_v4 deformable_detr deit detr "
     "dinov2 dinov2_with_registers dots3_note ernie4_5_vl_moe exaone grounding-dino hunyuan_vl "
     "hy_v4_vl ijepa inkling_mm_model liquid_codec lw_detr mask2former maskformer "
     "mistral_large4_text mm-grounding-dino oneformer paddleocr_vl pi0 pi05 pixio "
     "pp_doclayout_v2 pp_doclayout_v4 rt_detr rt_detr_v2 segformer swin timesfm2_5 vit vit_mae "
     "vit_msn vivit",
     "*"},
    {"axk2", "W_down W_up q_b_proj"},
    {"dory", "g_proj"},
    {"gemma4_unified", "patch_dense"},
    {"glm5_next glm5_next_text kimi_linear", "f_a_proj f_b_proj block_sparse_moe.*"},
    {"hy_v3", "shared_mlp.*"},
    {"hy_v4 hy_v4_vl_text", "linear_gate"},
    {"hyperclovax_vision_v2", "vision_projector"},
    {"laguna", "shared_expert.*"},
    {"lfm3 lfm3_vl lfm3_vl_vision", "self_attn.gate_proj patchifier"},
    {"llava_onevision1_5 llava_onevision1_5_vision", "merger.*"},
    {"minicpm5_moe", "q_proj"},
    {"qwen2_5_omni", "thinker.model.*.self_attn.*"},
    {"t5gemma2", "model.encoder.layers.*"},
    {"zamba zamba2", "shared_transf*"}};

bool names(const Row& row, const std::string& type) {
  return concat(" ", row.model_types, " ").find(concat(" ", type, " ")) != std::string::npos;
}

void add_patterns(std::span<const Row> rows, const std::string& type,
                  std::vector<std::string>& patterns) {
  for (const Row& row : rows) {
    if (!names(row, type)) continue;
    std::istringstream words{std::string(row.text)};
    patterns.insert(patterns.end(), std::istream_iterator<std::string>(words), {});
  }
}

void find_types(const Json& section, std::set<std::string>& types) {
  for (const auto& item : section.items()) {
    if (item.value().is_object()) find_types(item.value(), types);
    if (item.key() == "model_type" && item.value().is_string()) {
      types.insert(lower_case(item.value().get<std::string>()));
    }
  }
}

}  // namespace

LayerRules layer_rules(const Json& config) {
  std::set<std::string> types;
  find_types(config, types);
  LayerRules rules;
  for (const std::string& type : types) {
    for (const Row& row : kRefused) {
      require(!names(row, type), "transformers cannot load the quantized layers of model_type '",
              type, "': ", row.text);
    }
    add_patterns(kPlain, type, rules.plain);
    add_patterns(kRenamed, type, rules.renamed);
  }
  return rules;
}

}  // namespace isobit::tools
