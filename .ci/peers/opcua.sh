# node-opcua, an OPC UA client that shares no code with our server. Later releases need a newer Node.js than Debian's.
root=${SORTER_PEERS:-$HOME/.cache/sorter-peers}/opcua
command -v npm >/dev/null || "$(dirname "${BASH_SOURCE[0]}")/../apt" nodejs npm
if [ ! -d "$root" ]; then
    rm -rf "$root.partial"
    mkdir -p "$root.partial"
    npm install --prefix "$root.partial" --silent --ignore-scripts --no-audit --no-fund node-opcua-client@2.157.0
    mv "$root.partial" "$root"
fi
