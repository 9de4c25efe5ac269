#!/usr/bin/env bash
# run.sh PREFIX TENON_LIB_FOLDER
#
# Builds client.c against the libtensorflow installed under PREFIX, and checks that the same binary
# prints the same on Tenon, by LD_LIBRARY_PATH alone. The Python wheel cannot serve as PREFIX: its
# library has another name.
set -euo pipefail
here=$(dirname "$0")
prefix=$(realpath "$1")
tenon=$(realpath "$2")
model=$here/../../examples/shapes/model
client=$(mktemp)
trap 'rm -f "$client"' EXIT

cc -o "$client" "$here/client.c" -I"$prefix/include" -L"$prefix/lib" \
  -Wl,--no-as-needed,--allow-shlib-undefined -ltensorflow -ltensorflow_framework
expected=$(TF_CPP_MIN_LOG_LEVEL=3 LD_LIBRARY_PATH=$prefix/lib "$client" "$model")
actual=$(LD_BIND_NOW=1 LD_LIBRARY_PATH=$tenon "$client" "$model" 2>&1)
loaded=$(LD_LIBRARY_PATH=$tenon ldd "$client")
[[ $loaded == *"libtensorflow.so.2 => $tenon/"* ]]
diff <(echo "$expected") <(echo "$actual")
echo "1 passed, 0 failed"
