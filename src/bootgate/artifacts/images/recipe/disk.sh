#!/bin/sh
# Makes a node's root fit to boot by itself, and writes all that lies ahead of it on the disk: the
# partition table, GRUB for BIOS, and a partition with GRUB for UEFI. Nothing is mounted.
# Arguments: the file to write, and in MiB, where the root starts and where the disk ends.
set -eu
head=$1 root=$2 end=$3

systemctl enable ssh.service systemd-networkd.service systemd-resolved.service
systemctl disable e2scrub_all.timer e2scrub_reap.service grub-common.service
systemctl mask sshd-keygen.service

work=$(mktemp -d)
cd "$work"
modules="part_msdos ext2 normal linux gzio"
grub-mkimage --format=i386-pc --prefix='(,msdos2)/boot/grub' --output=core.img biosdisk $modules
grub-mkimage --format=x86_64-efi --prefix='(,msdos2)/boot/grub' --output=BOOTX64.EFI $modules

truncate --size="$((root - 1))M" esp
mformat -i esp ::
mmd -i esp ::EFI ::EFI/BOOT
mcopy -i esp BOOTX64.EFI ::EFI/BOOT

truncate --size="${end}M" "$head"
printf 'label: dos\n1MiB,%sMiB,uefi\n%sMiB,,linux,*\n' "$((root - 1))" "$root" | sfdisk --quiet "$head"
truncate --size=1M "$head"
# As built, the boot sector looks for the rest of GRUB in the sectors that follow it.
dd if=/usr/lib/grub/i386-pc/boot.img of="$head" bs=440 count=1 conv=notrunc status=none
dd if=core.img of="$head" bs=512 seek=1 conv=notrunc status=none
cat esp >>"$head"
rm -r "$work"
