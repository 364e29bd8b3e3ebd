# What builds, checks and simulates the valve board's firmware.
"$(dirname "${BASH_SOURCE[0]}")/../apt" gcc make gcc-avr avr-libc libsimavr-dev libelf-dev cppcheck
