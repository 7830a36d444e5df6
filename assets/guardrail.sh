#!/bin/sh
# Stands in for a program in an agent's PATH, and runs it unless a rule matches.
# shellcheck disable=SC2317 # The rules call these.
has() {
  wanted=$1
  shift
  for word; do [ "$word" != "$wanted" ] || return 0; done
  return 1
}

# shellcheck disable=SC2317
refuse() {
  echo "safedev: the user does not let agents run: $1" >&2
  exit 126
}

# @RULES@
set -f
IFS=:
for folder in $PATH; do
  if [ "$folder" != "@OWN@" ] && [ -x "$folder/${0##*/}" ]; then exec "$folder/${0##*/}" "$@"; fi
done
echo "${0##*/}: command not found" >&2
exit 127
