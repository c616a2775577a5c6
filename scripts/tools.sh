# shellcheck shell=sh
# Sourced from the top of the checkout. Sets $python to a Python with the pinned test tools, kept outside the checkout.

# Each set of pins has its own folders, so checkouts of different ages can run side by side.
cache=${HELM_ADOPT_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/helm-adopt-tests}
pins=$(cksum <tests/requirements.txt | cut -d' ' -f1)

# Usage: tools_for NAME
tools_for() {
    PATH=$PATH:${with_uv%/*} scripts/plugin/set-up tests/requirements.txt "$cache/tools-$1-$pins"
}

# The tools are installed uncompiled, and every run of pytest would compile them again.
unset PYTHONDONTWRITEBYTECODE

# uv comes first and alone, since pip takes half a minute for the rest.
mkdir -p "$cache"
[ -s "$cache/uv-$pins.txt" ] || grep '^uv==' tests/requirements.txt >"$cache/uv-$pins.txt"
with_uv=$(scripts/plugin/set-up "$cache/uv-$pins.txt" "$cache/uv-$pins")

python=$(tools_for default)
PATH=${python%/*}:$PATH
