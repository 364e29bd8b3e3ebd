# Mosquitto and promtool. They are unpacked rather than installed, so that no service is started or enabled.
root=${SORTER_PEERS:-$HOME/.cache/sorter-peers}/plant
if [ ! -d "$root" ]; then
    rm -rf "$root.partial"
    mkdir -p "$root.partial"
    (
        cd "$root.partial"
        packages="mosquitto mosquitto-clients libmosquitto1 libcjson1 libdlt2 libwrap0 libnsl2 prometheus"
        flock /run/lock/sorter-apt sh -c "apt-get update -qq && apt-get download -qq $packages"
        dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool
        rm prometheus_*.deb
        for package in *.deb; do dpkg-deb -x "$package" .; done
        rm ./*.deb
    )
    mv "$root.partial" "$root"
fi
