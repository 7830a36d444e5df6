#!/bin/sh
# What `docker` and its kin are in a box.
cat >&2 <<TEXT
safedev: this box has no container engine, because whoever can use one controls the host.
Run \`${0##*/}\` on the host instead. Then, also on the host, open each service that it publishes:

  safedev net allow localhost:5432

The service is then at that same address in the box.
TEXT
exit 1
