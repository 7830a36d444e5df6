#!/bin/bash
# Runs as root, in a mount namespace of its own, with the keeper's link as standard input and output.
# It checks the VM, builds the box inside it, and lasts as long as the box's relay.
#
#   box.sh COMPILED_RELAY UID GID PROCESSES SHARES (SOURCE TARGET ro|rw)...
set -euo pipefail
umask 022
program=$1 uid=$2 gid=$3 processes=$4 shares=$5
shift 5
root=/run/safedev-box
anchor=/run/safedev-anchor
staged=/mnt/safedev/0
[ -e "$program" ] || program=$staged/relay
exec 3<&0 4>&1 </dev/null >&2

fail() {
  echo "$*" >&2
  exit 1
}

# Lima reports success even when a boot script or a mount has failed.
check_vm() {
  [[ $(nft list chain inet safedev output 2>/dev/null) == *'policy drop;'* ]] ||
    fail "the VM's firewall is not in force"
  ! flock --nonblock /run/safedev-watchdog true || fail "the VM's watchdog is not running"
  local expected found
  expected=$(seq --format '/mnt/safedev/%g' 0 $((shares - 1)) | sort)
  found=$(findmnt --list --noheadings --output TARGET --types 9p,virtiofs,fuse.sshfs | sort -u) || true
  [ "$found" = "$expected" ] ||
    fail "the VM has not mounted the $shares folders that it should have; it has: ${found:-none}"
}

# The lock lasts as long as this script, and the watchdog waits for it.
claim_vm() {
  exec 9>/run/safedev-claim.new
  flock 9
  mv /run/safedev-claim.new /run/safedev-claim
}

# A box can leave a link in its workspace, which must not redirect a mount at the next start.
attach() {
  local source=$1 target=$root$2 access=$3 path
  for path in "$source" "$target"; do
    [ "$(realpath --canonicalize-missing -- "$path")" = "$path" ] || fail "$2 is behind a link"
  done
  if [ -d "$source" ]; then
    [ -d "$target" ] || mkdir -p "$target"
  elif [ ! -e "$target" ]; then
    install -D /dev/null "$target"
  fi
  # Where the host ignores case, as a Mac does, .GIT must not be a way around a mount on .git.
  local name=${target##*/} respelled
  respelled=${target%/*}/${name~~}
  [ "$respelled" -ef "$target" ] || respelled=$target
  # Each mount here lies on the one before, and so on that one's place in the workspace.
  if [[ $2 == /workspaces/*/* && -d $source ]]; then mount --bind "$target" $anchor/root; fi
  mount --bind -o "$access,nosuid,nodev" "$source" "$target"
  [ "$respelled" -ef "$target" ] || fail "the mount at $2 does not cover other spellings of its name"
}

build_system() {
  mount --mkdir -t tmpfs -o mode=755,nosuid,nodev box $root
  mkdir -p $root/{dev,etc,proc,run/safedev} $root-etc/{upper,work} $anchor/root
  cp -P /bin /sbin /lib* $root/
  local folder
  for folder in /usr /opt /var/lib/dpkg /sys/devices/system/cpu; do attach $folder $folder ro; done
  rm -rf /var/lib/safedev-scratch
  for folder in /tmp /var/tmp; do
    install -d -m 1777 /var/lib/safedev-scratch$folder
    attach /var/lib/safedev-scratch$folder $folder rw
  done
  attach $anchor /run/safedev/anchor ro
  install -m 755 "$program" $root/run/safedev/relay
}

build_etc() {
  local etc=$root/etc
  mount -t overlay -o lowerdir=/etc,upperdir=$root-etc/upper,workdir=$root-etc/work etc $etc
  cp -RP --remove-destination --no-preserve=mode $staged/etc/. $etc/
  mount -o remount,bind,ro,nosuid,nodev $etc
}

build_devices() {
  local dev=$root/dev
  mount -t tmpfs -o mode=755,nosuid dev $dev
  cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} $dev/
  mount --mkdir -t devpts -o nosuid,ptmxmode=666,mode=620,max=512 pts $dev/pts
  mount --mkdir -t tmpfs -o mode=1777,nosuid,nodev shm $dev/shm
  ln -s pts/ptmx $dev/ptmx
}

claim_vm
check_vm
build_system
build_etc
build_devices
while [ $# -gt 0 ]; do
  attach "$1" "$2" "$3"
  shift 3
done
mount -o remount,bind,ro,nosuid,nodev $root
# The relay's tether.rs gives the reason.
mount --move $root $anchor/root
root=$anchor/root

cat $root/etc/hostname >/proc/sys/kernel/hostname
ip netns add box
ip netns exec box sh -c 'ip link set lo up && echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start'
nsenter --net=/run/netns/box $root/run/safedev/relay __redirect || true

# A box that has lost a mount is cut off from its files by the tether, and is ended here.
findmnt --poll=umount --first-only --noheadings --output TARGET,ACTION 3<&- 4>&- 9>&- &
guard=$!
nsenter --net=/run/netns/box unshare --ipc --pid --kill-child --root=$root --mount-proc \
  prlimit --nproc="$processes" \
  setpriv --reuid="$uid" --regid="$gid" --clear-groups --bounding-set=-all --no-new-privs \
  --pdeathsig=KILL env -i /run/safedev/relay __relay --anchor=/run/safedev/anchor \
  <&3 >&4 3<&- 4>&- 9>&- &
relay=$!
echo "exec /proc/$$/root$root/run/safedev/relay __warden $relay $root vm" >/run/safedev-warden
wait -n || true
kill -KILL $relay $guard 2>/dev/null || true
wait 2>/dev/null
sync
