# What this computer is, and the system packages that it needs.

python=/usr/bin/python3 # JetPack's TensorRT is built for this one alone.
cuda=/usr/local/cuda

# Sets `l4t`, a Jetson's major release or nothing, and `platform`, which a kit must match.
identify_platform() {
    command -v apt-get >/dev/null || quit 2 "This installer is for JetPack, Debian and Ubuntu: there is no apt-get here."
    l4t=
    if [[ -e /etc/nv_tegra_release ]]; then
        [[ $(</etc/nv_tegra_release) =~ R([0-9]+)\ \(release\),\ REVISION:\ ([0-9]+) ]] ||
            quit 2 "/etc/nv_tegra_release names no release. Reinstall the package nvidia-l4t-core."
        l4t=${BASH_REMATCH[1]}
        ((l4t * 100 + BASH_REMATCH[2] >= 3604)) ||
            quit 2 "This Jetson has Jetson Linux $l4t.${BASH_REMATCH[2]}. Flash JetPack 6.1 (36.4) or later."
    fi
    # shellcheck source=/dev/null
    platform="$(source /etc/os-release && say "$ID ${VERSION_CODENAME:-}") on $(uname -m)${l4t:+, Jetson Linux $l4t}"
}

# Every ONNX Runtime that there is for JetPack 6's Python aborts if the power mode has turned cores off.
need_every_core() {
    local cpu=/sys/devices/system/cpu
    [[ $l4t != 36 || $(<$cpu/online) == "$(<$cpu/present)" ]] ||
        quit 2 "This power mode turns cores off, which crashes ONNX Runtime on JetPack 6.
Choose one from /etc/nvpmodel.conf that keeps them all on: sudo nvpmodel -m N"
}

is_kit() { [[ -e $origin/SHA256SUMS ]]; }

need_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if is_kit || ((EUID != 0)); then
        quit 1 "System packages are missing. Install them first: sudo apt-get install ${missing[*]}"
    fi
    say "Installing ${missing[*]} ..."
    apt-get update -qq || warn "A package list could not be fetched."
    DEBIAN_FRONTEND=noninteractive quietly apt-get install --yes --no-install-recommends --no-remove \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" ||
        quit 1 "apt-get could not install ${missing[*]}. With no network, install from a kit: see docs/install.md."
}

need_python() {
    need_packages python3 "$@"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        quit 2 "$python is $("$python" --version), and 3.10 or later is needed. Use Debian 12, Ubuntu 22.04 or later."
}

need_packages_to_run() {
    need_python systemd udev
    local version
    version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
    # The genicam wheel links to libpython. Its package was renamed in Ubuntu 24.04.
    if [[ $(ldconfig -p) != *"libpython$version.so.1"* ]]; then
        need_packages "libpython$version"
    fi
    [[ -z $l4t ]] || need_tensorrt
}

need_tensorrt() {
    [[ -n $(tensorrt_folder) ]] || need_packages nvidia-jetpack
    # JetPack 6's needs this library even on a module with no DLA, and its package does not say so.
    if [[ $("$python" -I -c 'import tensorrt' 2>&1) == *libnvdla_compiler* ]]; then
        need_packages nvidia-l4t-dla-compiler
        ldconfig
    fi
}

need_packages_to_build() {
    need_python python3-venv ca-certificates
    [[ -n $l4t ]] || return 0
    need_packages g++ python3-dev
    [[ -x $cuda/bin/nvcc ]] || need_packages nvidia-jetpack
}

# The folder that holds the system's tensorrt package, if there is one.
tensorrt_folder() {
    "$python" -I -c '
import importlib.util, pathlib
if (spec := importlib.util.find_spec("tensorrt")) and spec.origin:
    print(pathlib.Path(spec.origin).parents[1])'
}

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$scratch/output" 2>&1 </dev/null && return
    tail -n 30 "$scratch/output" >&2
    return 1
}
