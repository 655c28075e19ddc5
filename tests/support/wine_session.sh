#!/bin/bash
# Usage: wine_session.sh ROOT WORK CHECKOUT SCRATCH online|offline
# Boots a throw-away copy of ROOT at WORK/root, prints "ready", and ends when standard input closes.
# wine.py makes this the first process of new namespaces, so its end takes every Windows program along.
set -euo pipefail
built=$1 work=$2 checkout=$3 scratch=$4 network=$5
root=$work/root
drive=$root/prefix/drive_c

# Changes go to a layer of this session's own, and so does the socket by which Wine finds its server.
copy_on_write() {
    mkdir -p "$work/changes" "$work/overlay" "$root"
    mount -t overlay overlay -o "lowerdir=$built,upperdir=$work/changes,workdir=$work/overlay" "$root"
}
# A container's disk is often an overlay itself, which cannot hold another's changes.
copy_on_write 2>/dev/null || { mount -t tmpfs tmpfs "$work" && copy_on_write; }

mkdir -p "$drive/checkout" "$drive/scratch"
mount --bind -o ro "$checkout" "$drive/checkout"
mount --bind "$scratch" "$drive/scratch"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
# Without /sys, torch misreads the CPU and crashes.
mount --bind -o ro /sys "$root/sys"
cp -L /etc/resolv.conf /etc/hosts "$root/etc/"
cp -L "$SSL_CERT_FILE" "$root/etc/ssl/certs/ca-certificates.crt"
if [ "$network" = offline ]; then
    ip link set lo up
fi

# Started now, with no output: Wine's services would otherwise hold the first command's pipes open for ever.
chroot "$root" sh -c 'wineserver --persistent && wine wineboot' </dev/null >/dev/null 2>&1
echo ready
read -r _ || true
