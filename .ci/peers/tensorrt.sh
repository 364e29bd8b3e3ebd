# NVIDIA's real bindings and pycuda, for the Python in $PYTHON. None of it needs a GPU.
python=${PYTHON:-python3}
root=${SORTER_PEERS:-$HOME/.cache/sorter-peers}/tensorrt/$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
script=$(realpath "${BASH_SOURCE[0]}")
cmp -s "$script" "$root/installed" && exit
command -v g++ >/dev/null || "$(dirname "${BASH_SOURCE[0]}")/../apt" g++
rm -rf "$root"
mkdir -p "$root/stubs" "$root/source"
cd "$root"

pip() { "$python" -m pip --quiet --disable-pip-version-check "$@"; }
fetch() { pip install --no-deps --no-compile --root-user-action=ignore --target "$root/$1" "${@:2}"; }

# pycuda has no wheels. It is linked to no driver: the tests load their own first.
pycuda() {
    fetch source/headers nvidia-cuda-runtime-cu12==12.6.77 nvidia-cuda-profiler-api-cu12==12.6.77
    pip download --no-deps --no-binary pycuda --dest source pycuda==2026.1
    tar -xf source/pycuda-*.tar.gz -C source --strip-components=1
    # Boost.Python compiles ten times as fast in one file.
    boost=source/bpl-subset/bpl_subset/libs/python
    find "$boost/src" -name '*.cpp' | LC_ALL=C sort | xargs cat >"$boost/all.cpp"
    rm -r "$boost/src"
    cat >source/siteconf.py <<EOF
CUDA_ROOT = "$root/source"
CUDA_INC_DIR = ["$root/source/headers/nvidia/" + each + "/include" for each in ("cuda_runtime", "cuda_profiler_api")]
CUDADRV_LIBNAME = []
CUDA_ENABLE_CURAND = False
CXXFLAGS = ["-O0", "-g0", "-w"]
EOF
    fetch pycuda ./source
}
pycuda &
compiling=$!

fetch 10.3 tensorrt-cu12-bindings==10.3.0
fetch 10.16 tensorrt-cu12-bindings==10.16.1.11
fetch 11 tensorrt-cu13-bindings==11.4.0.106
fetch rtx tensorrt-rtx-cu13-bindings==1.7.1.116 tensorrt-rtx-cu13-libs==1.7.1.116
fetch cuda-bindings cuda-bindings==12.9.4 cuda-pathfinder

# TensorRT's own libraries are gigabytes and need a GPU. Empty ones let the bindings load and be examined.
nm --dynamic --undefined-only --just-symbols ./1*/tensorrt_bindings/tensorrt.so | grep -E '^(create|get|init)[A-Z]' |
    sort -u | sed 's/.*/void *&(void) { return 0; }/' >stubs/empty.c
for library in lib{nvinfer,nvonnxparser,nvinfer_plugin}.so.{10,11}; do
    gcc -shared -fPIC -Wl,-soname,"$library" -o "stubs/$library" stubs/empty.c
done

wait "$compiling"
rm -rf source
cp "$script" installed
