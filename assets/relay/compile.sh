# shellcheck shell=sh
# Compiles the relay's source, which is in the current folder, to the path in $1. Runs as root.

has_recent_cargo() {
    minor=$(cargo --version 2>/dev/null | cut -d. -f2)
    [ "${minor:-0}" -ge "${OLDEST_RUST#1.}" ] && command -v cc >/dev/null
}

if ! has_recent_cargo && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update
    # Debian's plain cargo stays at its release's version, and cargo-web follows Rust's.
    rust=cargo
    if apt-cache show cargo-web 2>/dev/null | grep -q '^Package:'; then rust=cargo-web; fi
    apt-get install --yes --no-install-recommends "$rust" gcc libc6-dev ca-certificates
fi
if ! has_recent_cargo; then
    echo "the relay needs a C linker and Rust $OLDEST_RUST or later, which this base image" \
        "neither has nor can install; use a base that has them, or Debian 12" >&2
    exit 1
fi

CARGO_HOME=$PWD/cargo RUSTFLAGS='--cap-lints allow' cargo build --release --target-dir target
install -D -m 755 target/release/safedev "$1"
