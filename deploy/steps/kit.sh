# A kit is all that an install needs: wheels, this installer and the units. An install from a checkout makes one first.

# The optional extra, in pip's brackets, if it is asked for or the installed line needs it.
extras() {
    if [[ ${SORTER_EXTRAS:-} == opcua ]] || grep -qsi '^\s*\[\s*opcua\s*\]' "$line"; then
        say "[opcua]"
    fi
}

# The version, and a digest of the sources, the extras and the platform: the same name is the same release.
release_name() {
    if [[ -e $origin/release ]]; then
        cat "$origin/release"
        return
    fi
    local digest
    digest=$(
        cd "$origin"
        say "$platform$(extras)"
        find pyproject.toml sorter models deploy systemd -name __pycache__ -prune -o -type f -print0 |
            sort -z | xargs -0 sha256sum
    )
    say "$(sed -n 's/^version = "\(.*\)"$/\1/p' "$origin/pyproject.toml")-$(sha256sum <<<"$digest" | head -c 10)"
}

need_checkout() {
    [[ -e $origin/pyproject.toml ]] || quit 2 "$origin holds no sources. Run deploy/install from a checkout."
}

make_kit() {
    local kit=$1 wanted=("$origin$(extras)" pip)
    need_checkout
    need_packages_to_build
    case $l4t in
    "") ;;
    36) wanted+=(pycuda==2026.1 "cuda-bindings==12.*" "numpy<2") ;;
    *) wanted+=(pycuda==2026.1 "cuda-bindings==13.*") ;;
    esac
    say "Fetching Python packages${l4t:+, and compiling pycuda, which takes some minutes} ..."
    quietly "$python" -m venv "$scratch/builder"
    PATH=$cuda/bin:$PATH quietly "$scratch/builder/bin/pip" wheel --prefer-binary --wheel-dir "$scratch/wheels" "${wanted[@]}" ||
        quit 1 "pip could not gather the packages. With no network, install from a kit: see docs/install.md."
    mkdir -p "$kit"
    cp -r "$scratch/wheels" "$origin"/{deploy,systemd,docs} "$kit"
    release_name >"$kit/release"
    say "$platform" >"$kit/platform"
    (cd "$kit" && find wheels deploy systemd release platform -type f -exec sha256sum {} + >SHA256SUMS)
}

kit_command() {
    [[ ! -e $1 || (-d $1 && -z $(ls -A "$1")) ]] || quit 2 "$1 exists, and is not an empty folder. Give a new one."
    mkdir -p -- "$1" || quit 2 "$1 cannot be made. Give a folder that you may write to."
    identify_platform
    make_kit "$(realpath -- "$1")"
    say "The kit is for $platform. Copy it there, and run: sudo bash $1/deploy/install"
}

check_kit() {
    (cd "$origin" && sha256sum --check --quiet --strict SHA256SUMS >&2) ||
        quit 2 "The kit in $origin is damaged. Copy it again."
    [[ $(<"$origin/platform") == "$platform" ]] ||
        quit 2 "This kit is for $(<"$origin/platform"), and this computer is $platform. Make one on a computer like it."
}
