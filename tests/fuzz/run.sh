#!/usr/bin/env bash
# Runs fuzz targets under libFuzzer, JOBS at a time; all of them if none is named.
#   run.sh BUILD SECONDS JOBS [TARGET...]
# BUILD/fuzzing/TARGET keeps a target's corpus, for the next run to go on from, its log and any
# finding.
set -euo pipefail
programs=$(realpath "$1")/tests
results=$(realpath "$1")/fuzzing
seconds=$2
jobs=$3
shift 3

fuzz() {
  local target=$1 seeds=(seeds) TIMEFORMAT='%0R s, %0U + %0S s of CPU' outcome=passed
  mkdir -p "$results/$target/corpus"
  cd "$results/$target"
  "$programs/fuzz_driver" "$target" seed seeds || return
  if [[ $target == kernel || $target == graph ]]; then seeds+=("$programs/seeds"); fi
  # The command exits when it refuses a file, and frees nothing, so here its memory adds up.
  local megabytes=2048
  if [[ $target == command || $target == npy ]]; then megabytes=$((megabytes + 8 * seconds)); fi
  # The targets limit their own time, by CPU, which a busy machine does not upset. Leaks are sought
  # once, at the end: each op's first use would otherwise start a search. The entropic schedule is
  # quadratic in the corpus, and with the op cases for seeds takes nearly all the time.
  { time "$programs/fuzzer" --target="$target" -max_total_time="$seconds" -timeout=0 \
    -rss_limit_mb="$megabytes" -max_len=65536 -detect_leaks=0 -entropic=0 -print_funcs=0 \
    -print_final_stats=1 corpus "${seeds[@]}" >log 2>&1; } 2>time || outcome=FAILED
  echo "$target $outcome: $(<time), $(awk '/number_of_executed_units/ {print $2}' log) runs"
  [[ $outcome == passed ]] || { echo "See $PWD/log"; return 1; }
}

export -f fuzz
export programs results seconds
if (($# == 0)); then mapfile -t targets < <("$programs/fuzz_driver" --list); else targets=("$@"); fi
printf '%s\n' "${targets[@]}" | xargs -n 1 -P "$jobs" bash -c 'fuzz "$0"'
