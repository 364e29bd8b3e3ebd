# Debian's Chromium, which the console's tests drive, fonts for it, and OpenSSL to make them a certificate.
"$(dirname "${BASH_SOURCE[0]}")/../apt" chromium fonts-liberation fonts-wqy-microhei openssl
