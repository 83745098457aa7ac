# What the scripts that provide a throwaway server share. Each is used in one of two ways:
#
#   scripts/NAME COMMAND...  runs COMMAND with the store's URL in LEEWAY_TEST_NAME.
#   scripts/NAME             prints that URL. Then it obeys each line of input, such as `crash` or
#                            `start`, and answers with a line that begins with "done".
#
# The server is on loopback. It and its files are gone once the command, or the input, ends.

fail() {
  if [[ -n ${folder:-} ]]; then tail "$folder/log" >&2; fi
  echo "$*" >&2 && exit 1
}

from_debian() {
  command -v apt-get >/dev/null && ((EUID == 0)) && apt-get update --quiet &&
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet "$@"
} >&2 </dev/null

# Installs packages in the folder that comes first.
from_conda_forge() {
  command -v micromamba >/dev/null && micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}"
} >&2 </dev/null

# Sets each of these variables to a free port, below those that the system hands to clients. A lock keeps
# the other scripts off it, also while its server is down.
reserve_ports() {
  local locks=/tmp/leeway-ports.$EUID name number lock
  mkdir -p $locks
  for name; do
    while number=$((20000 + RANDOM % 10000)) && exec {lock}>$locks/$number; do
      if flock --nonblock "$lock" && ! (: <"/dev/tcp/127.0.0.1/$number") 2>/dev/null; then break; fi
    done
    printf -v "$name" %s "$number"
  done
}

# Tries a command for up to a minute.
eventually() {
  local deadline=$((SECONDS + 60))
  until "$@" </dev/null >>"$folder/log" 2>&1; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}

# Ends each of these children of the script with SIGKILL.
kill_now() {
  kill -KILL "$@" && wait "$@" || true
} 2>/dev/null

# Takes the variable's name, the line to print, which begins with the URL, and the command if there is one.
# The script's own `obey` gets each order.
offer() {
  local order
  if (($# > 2)); then
    env "$1=${2%% *}" "${@:3}"
    return
  fi
  echo "$2"
  while read -r order; do
    answer=
    obey "$order" || fail "This order failed: $order"
    echo "done${answer:+ $answer}"
  done
}
