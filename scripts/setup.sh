# Sourced by the other scripts. `install_iht [EXTRAS]` makes .venv if need be, and installs this checkout there.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
export PATH="$PWD/.venv/bin:$PATH" PIP_DISABLE_PIP_VERSION_CHECK=1
# Modules are compiled when first used. Unless Python may keep the result, every start takes three times as long.
unset PYTHONDONTWRITEBYTECODE

install_iht() {
    echo "Installing iHT and its dependencies into .venv" >&2
    # Compiling every module of torch and transformers ahead of time would double the wait.
    pip install --quiet --no-compile --editable ".${1:+[$1]}"
}
