# A clean Debian 12 with systemd and no Python, which the installer's tests boot in private namespaces.
root=${SORTER_PEERS:-$HOME/.cache/sorter-peers}/debian
"$(dirname "${BASH_SOURCE[0]}")/../apt" mmdebstrap shellcheck
if [ ! -d "$root" ]; then
    mkdir -p "$(dirname "$root")"
    rm -rf --one-file-system "$root.partial"
    unshare --mount --pid --fork --mount-proc mmdebstrap --quiet --variant=minbase --include=systemd,udev \
        --dpkgopt=force-unsafe-io bookworm "$root.partial"
    mv "$root.partial" "$root"
fi
