#!/bin/bash
# Runs once, as root, in a base VM that has no mounts: base.sh PACKAGE...
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

missing=()
for package; do
  status=$(dpkg-query --show --showformat '${db:Status-Status}' -- "$package" 2>/dev/null) || true
  [ "$status" = installed ] || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
  apt-get --quiet -o DPkg::Lock::Timeout=300 update
  apt-get --quiet -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends -- "${missing[@]}"
  apt-get clean
fi
