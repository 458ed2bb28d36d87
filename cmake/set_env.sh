# shellcheck shell=bash
# Source this file from bash or zsh to use the toolkit that it lies in.

# shellcheck disable=SC2128
belay_command="$(dirname -- "${BASH_SOURCE:-$0}")/bin/belay"
if [ ! -x "$belay_command" ]; then
  echo "set_env.sh: this shell does not say where a sourced file is." \
    "Use: eval \"\$(TOOLKIT/bin/belay env)\"" >&2
  unset belay_command
  return 1
fi
eval "unset belay_command; $("$belay_command" env || echo false)"
