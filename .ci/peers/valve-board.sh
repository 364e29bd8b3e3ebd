# What builds, checks and simulates the valve board's firmware.
packages="gcc make gcc-avr avr-libc libsimavr-dev libelf-dev cppcheck"
if ! dpkg -s $packages >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >/dev/null
fi
