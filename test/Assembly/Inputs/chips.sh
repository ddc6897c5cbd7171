# Usage: chips.sh FILE [ENTRY]...
# Assembles each entry for each chip of the Ampere lowering, and prints what ptxas says of spills.
# The compiler refuses a kernel that needs more shared memory than the chip has.
set -eu
file=$1
shift
for entry in "$@"; do
  for chip in sm_80 sm_86 sm_89 sm_100 sm_120; do
    log=$(swa-compile "$file" --entry="$entry" --chip=$chip --emit=cubin -v -o /dev/null 2>&1) ||
      { echo "$log"; exit 1; }
    echo "$log" | sed -n "s/^ *[0-9]* bytes stack frame, /$entry $chip: /p"
  done
done
