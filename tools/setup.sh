# shellcheck shell=bash
# What tools/run, tools/test and .ci/run share. It prints only to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]] ||
        # Any of gnuplot's packages will do, and they exclude one another.
        { [[ $1 == gnuplot-nox ]] && command -v gnuplot >/dev/null; }
}

# install_packages JOB...: installs what packages.txt lists for those jobs, if it is missing.
install_packages() {
    local job package missing=() as_root=()

    while read -r job package _; do
        if [[ " $* " == *" $job "* ]] && ! is_installed "$package"; then
            missing+=("$package")
        fi
    done <"$root/tools/packages.txt"
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian. If the build fails, install the like of: ${missing[*]}" >&2
        return 0
    fi
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2 || echo "Trying with the old package lists." >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# build DIRECTORY [OPTION]...: configures it if it is new, and compiles the program and the
# example policies.
build() {
    local directory=$root/$1 log
    shift
    if [[ ! -f $directory/build.ninja ]]; then
        echo "Building in $directory" >&2
        log=$(meson setup "$directory" "$root" "$@" 2>&1) || { echo "$log" >&2; return 3; }
    fi
    log=$(ninja -C "$directory" mmusim example_policies 2>&1) || { echo "$log" >&2; return 3; }
}

# run_tests DIRECTORY [OPTION]...: the options are those of `meson test`.
run_tests() {
    local directory=$root/$1
    shift
    # A build that began without cmocka has no tests until it is told to look again.
    meson configure "$directory" -Dtests=enabled >&2 &&
        meson test -C "$directory" --print-errorlogs "$@"
}
