#!/bin/sh
# Runs as root at every boot, so that no VM outlives its keeper. The VM is switched off when its
# box ends, or when none has started after @PATIENCE@ seconds.
set -eu

cat >/run/safedev-watchdog <<'WATCHDOG'
left=@PATIENCE@
until [ -e /run/safedev-claim ] || [ $((left -= 2)) -le 0 ]; do sleep 2; done
# The pause lets the box's last words reach the host.
flock /run/safedev-claim sleep 2
sync
systemctl poweroff --force --force
WATCHDOG
setsid --fork flock /run/safedev-watchdog sh /run/safedev-watchdog </dev/null >/dev/null 2>&1
