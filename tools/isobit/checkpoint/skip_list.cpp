#include "checkpoint/skip_list.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/error.h"

namespace isobit::tools {
namespace {

using Name = std::string_view;

// A head may be missing from the checkpoint: tied to the embedding, or added for a new task.
constexpr Name kHeads[] = {
    "lm_head",           "embed_out",       "proj_out",   "vocab_projector", "predictions.decoder",
    "output_projection", "pred_layer.proj", "classifier", "score",           "lm_loss"};
// As plain text, ModernBERT's head `decoder` would cover every layer of another model's decoder.
constexpr Name kHeadPatterns[] = {"decoder$", ".*lm_head.*"};

// Whether transformers 4 or 5 may take an entry in plain text to cover this layer.
bool covers(Name entry, Name layer) {
  return layer.starts_with(entry) || layer.ends_with(entry) ||
         layer.find(concat(entry, ".")) != Name::npos;
}

std::vector<Name> parts_of(Name name) {
  std::vector<Name> parts;
  for (size_t at = 0; at <= name.size(); at += parts.back().size() + 1) {
    parts.push_back(name.substr(at, name.find('.', at) - at));
  }
  return parts;
}

bool is_number(Name part) {
  return !part.empty() && part.find_first_not_of("0123456789") == Name::npos;
}

// The parts that tell a model's towers apart, such as vision_tower. Renaming moves them, and adds
// or removes `model`, but keeps them.
std::vector<Name> towers_of(Name layer) {
  std::vector<Name> parts = parts_of(layer);
  parts.erase(std::ranges::find_if(parts, is_number), parts.end());
  std::erase(parts, "model");
  return parts;
}

// Finds names by their ends, in logarithmic time.
class Ends {
 public:
  explicit Ends(std::vector<Name> names = {}) : names_(std::move(names)) {
    std::ranges::sort(names_, backwards);
  }

  [[nodiscard]] bool has(Name end) const {
    const auto next = std::ranges::lower_bound(names_, end, backwards);
    return next != names_.end() && next->ends_with(end);
  }

  [[nodiscard]] bool has_parts(Name end) const {
    return has(concat(".", end)) || std::ranges::binary_search(names_, end, backwards);
  }

 private:
  static bool backwards(Name one, Name other) {
    return std::lexicographical_compare(one.rbegin(), one.rend(), other.rbegin(), other.rend());
  }

  std::vector<Name> names_;
};

std::string escaped(Name text) {
  std::string pattern;
  for (const char c : text) {
    if (std::ispunct(static_cast<unsigned char>(c)) != 0 && c != '_') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

class QuantizedNames {
 public:
  explicit QuantizedNames(const std::vector<Name>& layers) : sorted_(layers), layers_(layers) {
    std::ranges::sort(sorted_);
    std::vector<Name> modules = layers;
    std::map<Name, std::vector<Name>> towers;
    Name previous;
    for (const Name layer : sorted_) {
      for (size_t dot = 0; (dot = layer.find('.', dot + 1)) != Name::npos;) {
        if (!previous.starts_with(layer.substr(0, dot + 1)))
          modules.push_back(layer.substr(0, dot));
      }
      for (const Name tower : towers_of(layer)) towers[tower].push_back(layer);
      previous = layer;
    }
    modules_ = Ends(std::move(modules));
    for (auto& [tower, held] : towers) towers_.emplace(tower, Ends(std::move(held)));
  }

  // covers(), for any of them. What a regular expression would not take literally may cover any.
  [[nodiscard]] bool covered_by(Name entry) const {
    const auto next = std::ranges::lower_bound(sorted_, entry);
    return (next != sorted_.end() && next->starts_with(entry)) || modules_.has(entry) ||
           entry.find_first_of(R"(\^$*+?()[]{}|)") != Name::npos;
  }

  // The pattern that takes least from the start of the layer's name, and matches none of these.
  [[nodiscard]] std::string pattern_for(Name layer) const {
    constexpr Name kAnyStart = R"((.*\.)?)";
    const std::vector<Name> parts = parts_of(layer);
    const std::vector<Name> towers = towers_of(layer);
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      const Name end = layer.substr(part->data() - layer.data());
      if (end.size() < tail_of(layer).size() && tail_of(layer) != layer) continue;
      if (!layers_.has_parts(end)) return concat(kAnyStart, escaped(end), "$");
      for (const Name tower : towers) {
        if (tower.data() >= end.data()) break;
        const auto held = towers_.find(tower);
        if (held != towers_.end() && held->second.has_parts(end)) continue;
        // No layer number comes before a tower.
        return concat(R"(((?!\d+\.)[^.]*\.)*)", escaped(tower), R"(\.)", kAnyStart, escaped(end),
                      "$");
      }
    }
    return escaped(layer) + "$";
  }

 private:
  std::vector<Name> sorted_;
  Ends layers_;
  Ends modules_;  // The layers, and all that hold one.
  std::map<Name, Ends> towers_;
};

}  // namespace

bool is_always_listed(Name layer) {
  return layer == "decoder" || layer.find("lm_head") != Name::npos ||
         std::ranges::any_of(kHeads, [&](Name head) { return covers(head, layer); });
}

Name tail_of(Name layer) {
  Name tail = layer;
  for (const Name part : parts_of(layer)) {
    const size_t after = part.data() - layer.data() + part.size() + 1;
    if (is_number(part) && after < layer.size()) tail = layer.substr(after);
  }
  return tail;
}

std::set<std::string> skip_list(const std::vector<Name>& plain,
                                const std::vector<Name>& expert_lists,
                                const std::vector<Name>& quantized) {
  const QuantizedNames names(quantized);
  std::set<std::string> entries(std::begin(kHeads), std::end(kHeads));
  for (const Name pattern : kHeadPatterns) entries.emplace(pattern);
  for (const Name experts : expert_lists) {
    entries.emplace(R"((.*\.)?experts\.\d.*)");
    if (!names.covered_by(experts)) entries.emplace(experts);
  }
  for (const Name layer : plain) {
    if (const Name tail = tail_of(layer); tail != layer && !names.covered_by(tail)) {
      entries.emplace(tail);
      continue;
    }
    entries.insert(names.pattern_for(layer));
    // Other loaders read no patterns.
    if (!names.covered_by(layer)) entries.emplace(layer);
  }
  return entries;
}

}  // namespace isobit::tools
