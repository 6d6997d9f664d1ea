# The image of a sandbox with sandbox.isolation=vm: QEMU, a kernel, and the guest's root. It is
# embedded in sidebox, which builds it when it is missing, with an image's ID in place of GUEST.
ARG BASE=debian:bookworm-slim
FROM ${BASE} AS machine

USER root
# Debian's cloud kernel has no 9p. The kernel is stored unpacked, which saves each boot seconds,
# and the modules are numbered in the order in which they must be loaded. Probes use curl.
RUN command -v apt-get >/dev/null || { echo "--vm-base must be Debian"; exit 1; } && \
    apt-get update -qq && \
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o Dpkg::Options::=--force-unsafe-io ca-certificates curl e2fsprogs kmod openssl \
        qemu-system-x86 squashfs-tools xz-utils >/dev/null && \
    mkdir -p /kernel /vm/modules && cd /kernel && \
    apt-get download -qq $(apt-cache depends linux-image-amd64 | sed -n 's/ *Depends: //p') && \
    dpkg-deb -x linux-image-*.deb . && \
    start=$(LC_ALL=C grep -aboP '\xfd7zXZ\x00' boot/vmlinuz-* | head -n 1 | cut -d : -f 1) && \
    tail -c +$((start + 1)) boot/vmlinuz-* | xz -dc --single-stream >/vm/vmlinux && \
    version=$(ls lib/modules) && depmod -b . "$version" && \
    modprobe -d /kernel -S "$version" --show-depends -a virtio_pci virtio_console virtio_blk \
        virtio_net virtio_balloon 9pnet_virtio 9p squashfs ext4 overlay >order && \
    awk '$1 == "insmod" && !seen[$2]++ { printf "%s /vm/modules/%02d.ko\n", $2, ++n }' order | \
        xargs -n 2 cp && \
    cd / && apt-get clean && rm -r /kernel /var/lib/apt/lists/*

FROM machine AS root
COPY --from=GUEST / /guest
RUN mksquashfs /guest /vm/root.sqfs -comp lz4 -quiet -no-progress

FROM machine
COPY --from=root /vm/root.sqfs /vm/
