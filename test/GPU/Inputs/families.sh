# Usage: families.sh EXAMPLES COMMAND...
# Verifies a small case of each example on both lowerings, with swa-run under the command.
set -eu
examples=$1
shift
for chip in sm_90a sm_80; do
  for example in streaming training packed decode; do
    sizes=batch=2,q_len=200
    [ $example != decode ] || sizes=batch=2
    "$@" swa-run "$examples/$example.mlir" --target=gpu --chip=$chip --sizes=$sizes --verify
  done
done
