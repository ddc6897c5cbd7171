# Usage: verify.sh "TARGET..." [ARGUMENT]...
set -eu
targets=$1
shift
for target in $targets; do
  swa-run --target="$target" --verify --verify-rows=0 --poison "$@"
done
