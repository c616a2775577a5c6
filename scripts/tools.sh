# shellcheck shell=sh
# Sourced from the top of the checkout. Sets $python to a Python with the pinned test tools, kept outside the checkout.

# Usage: tools_for NAME PINS. Each set of pins has its own folder, so checkouts of different ages can run side by side.
tools_for() {
    scripts/plugin/set-up "$2" \
        "${HELM_ADOPT_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/helm-adopt-tests}/tools-$1-$(cksum <"$2" | cut -d' ' -f1)"
}

# The tools are installed uncompiled, and every run of pytest would compile them again.
unset PYTHONDONTWRITEBYTECODE

python=$(tools_for default "${_adopt_pins:-tests/requirements.txt}")
PATH=${python%/*}:$PATH
