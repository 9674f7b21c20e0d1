# shellcheck shell=bash
# What demo, check, lint and CI share. They source it from the top of the source tree.

# The archives of apt go stale, so they are refreshed, but only if something is missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu; going on as if these were installed: $*" >&2
        return
    fi
    local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
}

install_build_packages() {
    install_packages build-essential autoconf automake pkg-config libcjson-dev libarchive-dev libisal-dev zlib1g-dev \
        libxxhash-dev libutf8proc-dev libboost-math-dev libopenblas0-pthread
    install_python_packages scripts/requirements.txt
}

# Puts the Python packages that a requirements file lists in build/venv, and that on PATH.
install_python_packages() {
    install_packages python3 python3-venv
    [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
    build/venv/bin/pip install --quiet --disable-pip-version-check --requirement "$1"
    PATH=$PWD/build/venv/bin:$PATH
}

# build FOLDER [CONFIGURE OPTION...]. Compiling for this machine's GPUs alone takes a fraction of the time.
build() {
    local folder=$1 top=$PWD arrow
    shift
    arrow=$(build/venv/bin/python -c 'import pyarrow; print(pyarrow.__path__[0])')
    [[ configure -nt configure.ac ]] || autoreconf --install
    mkdir -p "$folder"
    (cd "$folder" && "$top/configure" --quiet --with-arrow="$arrow" CUDA_ARCHS="${CUDA_ARCHS:-native}" "$@")
    make --no-print-directory -C "$folder" -j "$(nproc)"
}
