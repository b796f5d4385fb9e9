#!/usr/bin/env bash
# qualify.sh QUALIFY ISOBIT STAND_IN RECORDER
# Runs tools/qualify on a stand-in GPU that computes nothing, and then on one that seems to work.
set -euo pipefail
qualify=$1 isobit=$2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
trap 'echo "line $LINENO failed"; tail -20 "$folder/said"' ERR

# The stand-in takes no timings, so with WORKS set the CPU conforms and tuning is made up.
cat >"$folder/isobit" <<END
#!/usr/bin/env bash
[[ \$* != *on-bound* ]] || probe=-probe
case \$1\$probe\${WORKS:+-works} in
  conform-probe-works) set -- conform --backend cpu "\${@: -2}" ;;
  conform) set -- "\$@" --filter 'bigram_hash/*' ;;
  conform-works) set -- conform --backend cpu --filter 'bigram_hash/*' "\${@: -2}" ;;
  tune-works) echo 'isobit-tuning 1' >"\${@: -1}" && exit ;;
  tune) set -- "\$@" --filter bigram_hash ;;
esac
ISOBIT_STAND_IN_GPUS=gfx1100,gfx942:xnack- ISOBIT_STAND_IN_EXECUTOR='$4' LD_PRELOAD='$3' '$isobit' "\$@"
END
chmod +x "$folder/isobit"

expect() {
  local status=0
  "$qualify" --isobit "$folder/isobit" --output "$folder/out" "${@:2}" >"$folder/said" 2>&1 ||
    status=$?
  [ "$status" = "$1" ]
}
to_send() { sed '1,/Please send back/d; s|.*/||' "$folder/said" | xargs; }
set -E

WORKS=1 expect 0 --device 1
[ "$(to_send)" = "gfx942.json gfx942.tuning" ]
[ -s "$folder/out/gfx942.json" ]
[ -s "$folder/out/gfx942.tuning" ]
grep -q 'matrix unit .* is exact' "$folder/said"

# The report of the failures is kept, and the earlier tuning file is not offered again.
expect 2 --device 1
[ "$(to_send)" = "gfx942.json gfx942.log" ]
grep -q '"failure"' "$folder/out/gfx942.json"
grep -q 'NOT EXACT' "$folder/out/gfx942.log"
grep -q 'Tuning failed' "$folder/out/gfx942.log"

expect 2 --device 2
grep -q 'GPU 2 cannot be used' "$folder/said"
expect 2 --device
grep -q 'needs a value' "$folder/said"
