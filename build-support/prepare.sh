# Sourced by ./waypost, ./pants and .ci/run, which set $root to the checkout.

find_uv() {
    if uv --version >/dev/null 2>&1; then
        uv=uv
        return
    fi
    uv=$root/.tools/uv/bin/uv
    if [ ! -x "$uv" ]; then
        python3 -m venv "$root/.tools/uv"
        "$root/.tools/uv/bin/pip" install --quiet uv
    fi
}

# Prints the path of a Python that meets the request, which uv fetches if the machine has none.
find_python() {
    # uv cannot see the versions of pyenv that are not selected.
    pyenv_folders=$(printf '%s:' "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3*/bin)
    PATH=$PATH:${pyenv_folders%:} "$uv" python find --system --no-project "$1" 2>/dev/null ||
        { "$uv" python install --no-bin "$1" >&2 && "$uv" python find --system --no-project "$1"; }
}

package_folders() {
    printf '%s\n' "$root"/libs/* "$root"/services/*
}

# Makes .venv hold the lock's packages and see the source. Does nothing while both are as they were.
prepare_venv() {
    venv=$root/.venv
    package_folders | cat - "$root/requirements.lock" | cmp -s - "$venv/prepared" && [ -x "$venv/bin/python" ] && return
    echo "Setting up $venv. This is done once, and downloads about 3 GB, most of it torch." >&2
    find_uv
    if [ ! -x "$venv/bin/python" ]; then
        python=$(find_python '>=3.11')
        "$uv" venv --quiet --allow-existing --python "$python" "$venv"
    fi
    "$uv" pip install --quiet --python "$venv" --compile-bytecode --requirements "$root/requirements.lock"
    package_folders >"$("$venv/bin/python" -c 'import site; print(site.getsitepackages()[0])')/waypost.pth"
    "$venv/bin/python" -m compileall -q "$root/libs" "$root/services" >&2
    package_folders | cat - "$root/requirements.lock" >"$venv/prepared"
}
