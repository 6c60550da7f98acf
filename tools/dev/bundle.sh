#!/usr/bin/env bash
# bundle.sh BUILD FOLDER: writes FOLDER/gpu-bundle.tar.gz, which has the GPU programs
# and every library that they load, apart from the C library and NVIDIA's.
set -euo pipefail
build=$1 bundle=$2/gpu-bundle
[[ -x $build/bin/saxpy_on_headroom ]] || { echo "the bundle needs the CUDA Toolkit" >&2; exit 2; }

rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib}
for program in headroom $(<"$build/gpu-programs.txt"); do
  cp "$build/bin/$program" "$bundle/bin/"
done
cp -a "$build"/lib/libheadroom* "$bundle/lib/"
(cd "$build" && ldd $(cd "$OLDPWD/$bundle" && find bin lib -type f)) |
  awk '$2 == "=>" && $3 ~ /^\// { print $3 }' | sort -u |
  grep -vE '/(libheadroom|libcu|libnv|lib(c|m|dl|rt|pthread)\.so)' |
  xargs -r cp -L -t "$bundle/lib/"
find "$bundle" -type f -exec strip {} +
cp -r tools/samples "$bundle/"
cp examples/use_with_*.py tests/interop/python_check.py "$bundle/"
cp tools/dev/gpu-check.sh "$bundle/gpu-check"
tar -czf "$bundle.tar.gz" -C "$2" gpu-bundle
rm -r "$bundle"
du -h "$bundle.tar.gz"
(($(stat -c %s "$bundle.tar.gz") < 30 << 20)) || { echo "that is over 30 MiB" >&2; exit 1; }
