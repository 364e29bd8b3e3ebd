# Each release has a folder and an environment of its own, so the one in use is never written to.

prefix=/opt/sorter
line=/etc/sorter/line.toml

# The name of the release that the link `current` or `previous` points to, if any.
linked() { [[ ! -e $prefix/$1/release ]] || cat "$prefix/$1/release"; }

# link LINK NAME. It changes in one step, so a power cut leaves the old release or the new one.
link() {
    if [[ -z $2 ]]; then
        rm -f "$prefix/$1"
        return
    fi
    ln -sfn "releases/$2" "$prefix/$1.new"
    mv -T "$prefix/$1.new" "$prefix/$1"
    sync "$prefix"
}

# build_release KIT NAME. The file `release` comes last: a folder without it was interrupted, and is built again.
build_release() {
    local kit=$1 folder=$prefix/releases/$2
    say "Installing release $2 ..."
    rm -rf "$folder"
    mkdir -p "$folder"
    cp -r --no-preserve=mode "$kit"/{deploy,systemd,docs} "$folder"
    chmod +x "$folder"/deploy/{install,prepare-host,sorter}
    if ! quietly make_environment "$kit" "$folder/venv" || ! quietly try_environment "$folder/venv"; then
        rm -rf "$folder"
        quit 1 "Release $2 could not be installed, for the reason above. The service was left as it was."
    fi
    sync --file-system "$folder"
    say "$2" >"$folder/release"
    sync "$folder/release"
}

make_environment() {
    local wheels=() wheel pip
    # A copy over an older kit leaves that one's wheels behind, so only the listed ones count.
    while read -r _ wheel; do
        case $wheel in
        wheels/pip-*) pip=$1/$wheel/pip ;;&
        wheels/*) wheels+=("$1/$wheel") ;;
        esac
    done <"$1/SHA256SUMS"
    "$python" -m venv --without-pip "$2" &&
        "$2/bin/python" "$pip" --isolated install --no-index --no-deps --no-compile "${wheels[@]}" || return
    # The daemon cannot write bytecode. A package's own tests and samples need not compile.
    "$2/bin/python" -m compileall -qq -j 0 -x '/tests?/' "$2/lib" || true
    [[ -n $l4t ]] || return 0
    # Only TensorRT's folder is added, and last, so no system package takes the place of one of these.
    local site=("$2"/lib/python3*/site-packages)
    tensorrt_folder >"${site[0]}/jetpack.pth"
}

# This also compiles vision's kernels, while the old release still sorts.
try_environment() {
    as_daemon "$1/bin/python" -c "import cv2, onnxruntime, harvesters.core${l4t:+, tensorrt, pycuda.driver}" &&
        as_daemon "$1/bin/python" -c "from sorter.daemon import vision_process; vision_process.load_kernels()" &&
        "$1/bin/sorter" init "$scratch/example"
}

as_daemon() {
    env --chdir=/ HOME=/var/lib/sorter CACHE_DIRECTORY=/var/cache/sorter NUMBA_CACHE_DIR=/var/cache/sorter/kernels \
        setpriv --reuid sorter --regid sorter --init-groups "$@"
}

# Whether a release takes the line file, its recipe and its model. On a Jetson, this also builds the engine.
takes_line() {
    local status=0
    as_daemon "$prefix/releases/$1/venv/bin/sorter" check "$line" >/dev/null 2>"$scratch/check-$1" || status=$?
    ((status != 2))
}

remove_unused_releases() {
    local folder
    for folder in "$prefix"/releases/*; do
        [[ $folder -ef $prefix/current || $folder -ef $prefix/previous ]] || rm -rf "$folder"
    done
}

# The example names no drive, so it is refused until someone does: the word that stops one make starts another.
write_example() {
    local example=$scratch/first file
    quietly "$prefix/releases/$1/venv/bin/sorter" init "$example"
    sed -i -e 's|^data_dir = "[^"]*"|data_dir = "/var/lib/sorter"|' \
        -e 's|/dev/ttyUSB0" *|/dev/sorter/valves"  |; s|/dev/ttyUSB1|/dev/sorter/motion|' \
        -e '/^\[drive]/,/^$/s|^profile = "[^"]*" *|profile = "name-your-drive"  |' "$example/line.toml"
    grep -q name-your-drive "$example/line.toml" || quit 1 "The example line file has no drive to take out."
    chown -R sorter:sorter "$example"
    chmod -R g+w "$example"
    for file in "$example"/*; do
        [[ -e /etc/sorter/${file##*/} ]] || cp -a "$file" /etc/sorter
    done
    say "Wrote an example, $line. With your machine connected, run: sudo sorter setup $line"
}
