#!/usr/bin/env bash
# expect_fault.sh STAND_IN INTERPRETER MUTANT FILTER BROKEN [SOUND...]
# The mutant must give a wrong element on the target BROKEN, and none on the others.
set -euo pipefail
stand_in=$1 interpreter=$2 mutant=$3 filter=$4

conform() {
  LD_PRELOAD=$stand_in ISOBIT_STAND_IN_EXECUTOR=$interpreter ISOBIT_STAND_IN_GPUS=$1 \
    "$mutant" conform --backend gpu --filter "$filter"
}

status=0
log=$(conform "$5") || status=$?
sed -n '1p;$p' <<<"$log"
[ "$status" = 1 ]
grep -Eq '^FAIL .*\[[0-9]+\] is 0x[0-9a-f]+, expected 0x[0-9a-f]+' <<<"$log"
for target in "${@:6}"; do conform "$target"; done
