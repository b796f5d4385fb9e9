#!/usr/bin/env bash
# shipped_library.sh SHARED STATIC
# Neither library holds the simulator or a dependency of the command, and the shared one exports
# the functions that the headers declare and nothing else.
set -euo pipefail
for library in "$@"; do
  symbols=$(nm -C "$library")
  grep -q isobit_context_create <<<"$symbols"
  if grep -E 'isobit::sim::|::simulated::|boost|fcontext|nlohmann|EVP_' <<<"$symbols"; then exit 1; fi
  # Nor does it need Highway's library.
  if grep -E ' U .*hwy::' <<<"$symbols"; then exit 1; fi
done
declared=$(cat "$(dirname "$0")"/../../include/isobit/*.h | tr '\n' ' ' |
  grep -oE 'ISOBIT_API [a-z_0-9* ]+ isobit_[a-z_0-9]+\(' | grep -oE 'isobit_[a-z_0-9]+\(' | tr -d '(')
diff <(sed 's/$/@@ISOBIT_0/' <<<"$declared" | sort) \
  <(nm -D --defined-only "$1" | awk '$2 != "A" { print $3 }' | sort)
