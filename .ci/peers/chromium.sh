# Debian's Chromium, which the console's tests drive, fonts for it, and OpenSSL to make them a certificate.
packages="chromium fonts-liberation fonts-wqy-microhei openssl"
if ! dpkg -s $packages >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >/dev/null
fi
