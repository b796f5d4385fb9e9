isobit conform --filter ggml_dequantize --dump cases
cp "$(find cases -name '*.safetensors' -print -quit)" dump.safetensors
