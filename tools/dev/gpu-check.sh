#!/usr/bin/env bash
# Runs the programs of the bundle that this script is in, most important first, and
# prints a table. The table and four logs go to $OUT, or else to logs/. It ends within
# $GPU_CHECK_SECONDS whatever hangs, and exits 1 unless every row that ran is ok.
set -uo pipefail
logs=$(realpath -m "${OUT:-$(dirname "$0")/logs}")
cd "$(dirname "$0")"
deadline=${GPU_CHECK_SECONDS:-465}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$logs"
rm -f "$logs"/{table.txt,{tests,benchmarks,python,sanitizer}.log}
failed=0
no_gpu='^\[  SKIPPED \]|\[  PASSED  \] 0 tests|no usable CUDA driver|^no GPU'
no_gpu+='|driver version is insufficient|Failed to match any benchmarks'

say() { tee -a "$logs/table.txt"; }
row() { printf '%-34s %s\n' "$1" "$2" | say; }

# run SECONDS COMMAND...: leaves the output in $work/out. It does not wait for what it
# kills, since a process that is stuck in the driver may never die.
run() {
  local until=$((SECONDS + $1 < deadline ? SECONDS + $1 : deadline))
  rm -f "$work/out"
  setsid "${@:2}" >"$work/out" 2>&1 </dev/null &
  local job=$!
  while kill -0 $job 2>/dev/null; do
    if ((SECONDS >= until)); then
      disown $job
      kill -KILL -- -$job 2>/dev/null
      return 124
    fi
    sleep 0.05
  done
  wait $job
}

# check NAME LOG SECONDS JUDGE COMMAND...: JUDGE is given the exit code, and prints what
# is wrong, if anything.
check() {
  local verdict code
  if ((SECONDS >= deadline)); then
    failed=1
    row "$1" "NOT RUN: out of time"
    return
  fi
  run "$3" "${@:5}" 2>/dev/null
  code=$?
  { echo "=== $1: ${*:5}"; cat "$work/out"; } >>"$logs/$2.log"
  if ((code == 124)); then
    verdict="FAILED: timed out"
  elif grep -aqE "$no_gpu" "$work/out"; then
    verdict="NOT RUN: no GPU"
  else
    verdict=$($4 $code | head -n 1 | cut -c 1-100)
    verdict=${verdict:+FAILED: $verdict}
  fi
  [[ -z $verdict ]] || failed=1
  row "$1" "${verdict:-ok}"
  figures | say
}

figures() {
  awk '/^fact: / { print "  " substr($0, 7) }
  /^Gpu\// {
    line = sprintf("  %-68s", $1)
    if ($2 == "ERROR") { $1 = $2 = $3 = ""; line = line $0 }
    else if ($0 !~ /=/) line = line " " $2 " " $3
    else for (i = 2; i <= NF; i++) if ($i ~ /=|MISSES/) line = line " " $i
    print line
  }' "$work/out"
}

exits_cleanly() {
  (($1 == 0)) && return
  grep -am 1 '^\[  FAILED  \]' "$work/out" || echo "exit code $1: $(tail -n 1 "$work/out")"
}

# Google Benchmark exits with 0 after an error.
meets_its_targets() {
  exits_cleanly "$1"
  awk '/ERROR OCCURRED/ { print "an error in " $1 } /MISSES/ { print $1 " misses its target" }' \
    "$work/out"
}

is_twice_as_fast() {
  meets_its_targets "$1"
  awk -F '[/ ]+' '$3 == "warm" && match($0, /mean_ns=[0-9.]+k?/) {
    figure = substr($0, RSTART + 8, RLENGTH - 8)
    ns[$4] = figure * (figure ~ /k/ ? 1000 : 1)
  } END {
    if (!ns["headroom"] || !ns["cudaMallocAsync"]) { print "a time is missing"; exit }
    for (peer in ns) if (peer ~ /Async|rmm/ && ns[peer] < 2 * ns["headroom"])
      printf "%.1fx the speed of %s (target 2x)\n", ns[peer] / ns["headroom"], peer
  }' "$work/out"
}

# The probe writes just past its block, which only the annotations reveal.
catches_the_overrun() {
  grep -aq 'Invalid __global__ write' "$work/out" || echo "the overrun went unseen"
}

# tests PROGRAM SECONDS [FILTER]
tests() { check "$1" tests "$2" exits_cleanly "bin/$1" --gtest_filter="${3:-*Gpu*}"; }

# measure NAME SECONDS JUDGE PROGRAM FILTER [TRACE...]
measure() {
  check "$1" benchmarks "$2" "$3" "bin/$4" --benchmark_filter="$5" --benchmark_min_time=0.05 \
    "${@:6}"
}

# pip puts each of NVIDIA's libraries in nvidia/NAME/lib, under site-packages.
run 10 python3 -c 'import glob, sys
print(*(lib for folder in sys.path for lib in glob.glob(folder + "/nvidia/*/lib")), sep=":")' &&
  from_pip=$(<"$work/out")
export LD_LIBRARY_PATH=$PWD/lib:${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${CUDA_HOME:-/usr/local/cuda}/lib64
LD_LIBRARY_PATH+=${from_pip:+:$from_pip}
export PATH=$PWD/bin:$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

run 15 nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader ||
  echo "nvidia-smi sees no GPU" >"$work/out"
say <"$work/out"

tests contract_test 45
measure driver_bench 30 meets_its_targets driver_bench Gpu
tests demo_test 60
tests driver_test 60
tests kernels_test 60
tests runtime_gpu_test 20
tests driver_on_headroom_test 20 'RuntimeGpu*'
measure peers_bench 40 is_twice_as_fast peers_bench \
  '/(warm|cold)/(headroom|cudaMallocAsync|rmm-pool)/' samples/resnet50-fixed.csv.gz
measure kernels_bench 60 meets_its_targets kernels_bench Gpu

if command -v compute-sanitizer >/dev/null; then
  check compute-sanitizer sanitizer 40 catches_the_overrun env HEADROOM_OPTIONS=annotate=true \
    compute-sanitizer --nvtx yes bin/runtime_gpu_test --gtest_also_run_disabled_tests \
    --gtest_filter='*Overrun*'
else
  row compute-sanitizer "not installed"
fi

tests thrust_test 20
for example in saxpy_on_headroom adapters cudnn_slices; do
  [[ -x bin/$example ]] && check $example tests 30 exits_cleanly bin/$example
done

for host in torch cupy; do
  if run 5 python3 -c "import importlib.util as u; exit(not u.find_spec('$host'))" ||
    ((SECONDS >= deadline)); then
    check $host python 60 exits_cleanly python3 python_check.py $host
  else
    row $host "not installed"
  fi
done

measure interfaces_bench 40 meets_its_targets interfaces_bench \
  '(c\+\+|/c|cudaMalloc.*|threads.*)/500(/|$)'
exit $failed
