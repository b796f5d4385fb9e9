#!/usr/bin/env bash
# expect_mismatch.sh ISOBIT MUTANT BACKEND FILTER
# The mutant must exit 1 and name an element, and its replay command must show the fault again.
set -euo pipefail
sound=$1 mutant=$2 backend=$3 filter=$4
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

status=0
"$mutant" conform --backend "$backend" --filter "$filter" >log || status=$?
head -n 2 log
[ "$status" = 1 ]
grep -Eq '^FAIL .*\[[0-9]+\] is 0x[0-9a-f]+, expected 0x[0-9a-f]+' log

replay=$(sed -n '0,/^  replay: /s///p' log)
isobit() { "$program" "$@"; }
program=$mutant && eval "$replay" && mv out.safetensors wrong.safetensors
program=$sound && eval "${replay% --variant *}"
[ -s wrong.safetensors ] && [ -s out.safetensors ] && ! cmp -s out.safetensors wrong.safetensors
