#!/bin/sh
# Runs as root at every boot of a box's VM. Lima cannot turn the network off, and its gateway is the
# host's loopback, so this drops what any user sends, but for sshd's answers and DHCP.
set -eu

dhcp=$(id -u systemd-network 2>/dev/null || echo 0)
nft -f - <<RULES
table inet safedev {
  chain output {
    type filter hook output priority 0; policy drop;
    oif lo accept
    # A bare SYN is left out, so that binding port 22 opens no way out.
    tcp sport 22 tcp flags & (syn | ack) != syn accept
    meta skuid $dhcp ip daddr { 192.168.5.2, 255.255.255.255 } udp sport 68 udp dport 67 accept
  }
  chain forward {
    type filter hook forward priority 0; policy drop;
  }
}
RULES
