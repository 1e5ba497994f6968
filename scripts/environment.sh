# Sourced by the other scripts: makes .venv on first use, and again when the pins change.
# PYTHON names the Python to try first.
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv

find_python() {
  for candidate in "${PYTHON:-python3}" python3 python3.15 python3.14 python3.13 python3.12 python3.11 python; do
    if "$candidate" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 16))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "LocalGem needs Python 3.11 to 3.15: https://www.python.org/downloads/" >&2
  return 1
}

# install NAME REQUIREMENT
install() {
  wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)
  [ "$(cat "$venv/installed-$1" 2>/dev/null)" = "$wanted" ] && return
  echo "Installing LocalGem into $venv. This takes a minute, once." >&2
  if [ ! -x "$venv/bin/python" ]; then
    python=$(find_python)
    "$python" -m venv "$venv" || { rm -rf "$venv"; exit 1; }
  fi
  # An environment that uv made has no pip.
  [ -x "$venv/bin/pip" ] || "$venv/bin/python" -m ensurepip --default-pip >&2
  (cd "$root" && "$venv/bin/python" -m pip install --quiet -c constraints.txt -e "$2" >&2)
  echo "$wanted" >"$venv/installed-$1"
}
