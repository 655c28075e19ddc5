#!/bin/bash
# Usage: wine_build.sh FOLDER MICROMAMBA CERTIFICATES
# Makes FOLDER/root: Debian 13 with Wine 10, and a drive C: that holds Windows Python, conda and PowerShell.
# wine.py runs this in mount and PID namespaces of its own, so no mount or process outlives it.
set -euo pipefail
folder=$1 micromamba=$2 certificates=$3
root=$folder/root
tools=$folder/tools

# A clean environment, because an inherited TMPDIR makes both Wine and ca-certificates abort.
inside() {
    chroot "$root" env -i HOME=/root PATH=/usr/bin:/usr/sbin LANG=C.UTF-8 \
        ${http_proxy:+"http_proxy=$http_proxy"} "$@"
}

windows_environment() {
    local name=$1
    shift
    CONDA_OVERRIDE_WIN=10.0.19045 "$micromamba" create --yes --root-prefix "$folder/mamba" \
        --ssl-verify "$certificates" \
        --platform win-64 --override-channels --channel conda-forge --always-copy --prefix "$tools/$name" "$@"
    # A Linux micromamba can put noarch packages where a Linux Python would look for them.
    for misplaced in "$tools/$name"/lib/python3.*/site-packages; do
        if [ -d "$misplaced" ]; then
            cp -a "$misplaced/." "$tools/$name/Lib/site-packages/"
            rm -rf "${tools:?}/$name/lib" "${tools:?}/$name/bin"
        fi
    done
}

{
    windows_environment python python=3.12 pip
    windows_environment conda python=3.13 conda
    windows_environment powershell powershell
    rm -rf "${folder:?}/mamba"
} >/dev/null &
windows_job=$!

# Debian 12's Wine 8 cannot run `conda activate` or uv.
debootstrap --variant=minbase trixie "$root"
inside DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    -o Dpkg::Options::=--force-unsafe-io wine wine64 ca-certificates
inside apt-get clean

mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
# With mscoree and mshtml switched off, wineboot does not offer to download Mono and Gecko.
inside WINEPREFIX=/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe=d' \
    timeout 900 sh -c 'wine wineboot --init && wineserver --wait' </dev/null >/dev/null 2>&1

wait "$windows_job"
mv "$tools" "$root/prefix/drive_c/tools"

# Compiled now, or every session would compile Python's library and conda anew.
inside WINEPREFIX=/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe=d' \
    timeout 900 sh -ec 'cd /prefix/drive_c/tools
        wine python/python.exe -m compileall -q -x "test|idlelib|site-packages" python/Lib | cat
        wine conda/Scripts/conda.exe info | cat
        wineserver --wait' </dev/null 2>&1 | cat
