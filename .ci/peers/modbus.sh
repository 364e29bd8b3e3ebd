# libmodbus, mbpoll, and socat to join them to our ports.
"$(dirname "${BASH_SOURCE[0]}")/../apt" socat mbpoll libmodbus-dev gcc libc6-dev iproute2
