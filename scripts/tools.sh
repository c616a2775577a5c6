# shellcheck shell=sh
# Sourced from the top of the checkout. Sets $python to a Python with the pinned test tools, kept outside the checkout.

# Usage: tools_for NAME. Each set of pins has its own folder, so checkouts of different ages can run side by side.
tools_for() {
    scripts/plugin/set-up tests/requirements.txt \
        "${HELM_ADOPT_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/helm-adopt-tests}/tools-$1-$(cksum <tests/requirements.txt | cut -d' ' -f1)"
}

# The tools are installed uncompiled, and every run of pytest would compile them again.
unset PYTHONDONTWRITEBYTECODE

python=$(tools_for default)
PATH=${python%/*}:$PATH
