# shellcheck shell=bash
# The box's /etc/profile. It leaves PATH alone, since the shims must stay first in it.

if [ -n "${BASH_VERSION:-}" ] && [ -n "${PS1:-}" ]; then
  PS1='\[\e[1;35m\]box\[\e[0m\] \[\e[1;34m\]\w\[\e[0m\] \$ '
  HISTSIZE=10000
  shopt -s histappend checkwinsize
  alias ls='ls --color=auto' grep='grep --color=auto'
  # shellcheck disable=SC2317 # Bash calls it.
  command_not_found_handle() {
    printf '%s: command not found. On the host, "safedev build PACKAGE" adds any tool from conda-forge.\n' "$1" >&2
    return 127
  }
  # shellcheck source=/dev/null
  if [ ! -e ~/.bash_profile ] && [ ! -e ~/.profile ] && [ -r ~/.bashrc ]; then . ~/.bashrc; fi
fi
