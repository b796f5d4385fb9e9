#!/usr/bin/env bash
# reference_cases.sh FOLDER ISOBIT
set -euo pipefail
if [ ! -e "$1/check_cases.py" ]; then
  echo "skipped: there are no reference cases in $1"
  exit 77
fi
exec python3 -B "$1/check_cases.py" "$2" 'lut-*' 'bnb-*' 'ggml-*' 'mxfp4-*' \
  'mhc-*' 'gptq-*' 'awq-*' 'matmul-*' 'linear-*' 'bigram-*' 'ngram-*' 'state-*' 'wild-*' --backend cpu sim32 sim64
