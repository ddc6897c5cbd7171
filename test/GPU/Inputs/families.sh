# Usage: families.sh EXAMPLES TESTS COMMAND...
# Verifies a small case of each example on both lowerings, with swa-run under the command.
set -eu
examples=$1 tests=$2
shift 2
for chip in sm_90a sm_80; do
  for example in streaming training packed decode; do
    sizes=batch=2,q_len=200
    [ $example != decode ] || sizes=batch=2
    "$@" swa-run "$examples/$example.mlir" --target=gpu --chip=$chip --sizes=$sizes --verify
  done
done
# The single sweeps. With such a gain, rows have peaks and heads are redone.
for entry in sliding ordered; do
  "$@" swa-run "$tests/backward.mlir" --entry=$entry --target=gpu --sizes=batch=2,q_len=200 \
    --gain=30 --verify
done
