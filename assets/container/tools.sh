# shellcheck shell=sh
# Makes a base image fit for a box. Runs as root, and is followed by calls of `link`.
set -eu

link() {
    mkdir -p "$(dirname "$1")"
    ln -sf "$2" "$1"
}

missing=
for tool in bash:bash git:git curl:curl ssh:openssh-client sshd:openssh-server node:nodejs npm:npm; do
    command -v "${tool%:*}" >/dev/null || missing="$missing ${tool#*:}"
done
if [ -n "$missing" ] && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt="apt-get -o Acquire::https::CAInfo=$(dirname "$0")/certificates.pem"
    $apt update
    # shellcheck disable=SC2086 # A list of plain words.
    $apt install --yes --no-install-recommends ca-certificates $missing
    apt-get clean
    rm -rf /var/lib/apt/lists/*
elif ! command -v bash >/dev/null || ! command -v git >/dev/null; then
    echo "the base image needs bash and git, or apt-get to install them" >&2
    exit 1
fi

# A box has a PATH of its own, which would miss the folders that the base adds.
mkdir -p /usr/local/bin
IFS=:
for folder in $PATH; do
    case $folder in /usr/local/bin | /usr/bin | /usr/sbin | /bin | /sbin) continue ;; esac
    for program in "$folder"/*; do
        name=/usr/local/bin/${program##*/}
        if [ -x "$program" ] && [ ! -e "$name" ]; then link "$name" "$program"; fi
    done
done
unset IFS
[ -e /bin/bash ] || link /bin/bash "$(command -v bash)"

# A box has its own accounts.
rm -f /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh/ssh_host_*
mkdir -p /home/dev /workspaces /run/safedev/provided
