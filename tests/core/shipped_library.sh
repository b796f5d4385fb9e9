#!/usr/bin/env bash
# shipped_library.sh SHARED STATIC
# Neither library holds the simulator or a dependency of the command, and the shared one exports
# every function that the headers declare.
set -euo pipefail
for library in "$@"; do
  symbols=$(nm -C "$library")
  grep -q isobit_context_create <<<"$symbols"
  if grep -E 'isobit::sim::|::simulated::|boost|fcontext|nlohmann|EVP_' <<<"$symbols"; then exit 1; fi
done
declared=$(cat "$(dirname "$0")"/../../include/isobit/*.h | tr '\n' ' ' |
  grep -oE 'ISOBIT_API [a-z_0-9* ]+ isobit_[a-z_0-9]+\(' | grep -oE 'isobit_[a-z_0-9]+\(' | tr -d '(')
diff <(sort <<<"$declared") <(nm -D --defined-only "$1" | grep -oE ' isobit_\w+$' | tr -d ' ' | sort)
