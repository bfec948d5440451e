"""Virtual machines under QEMU. They need no root, and nothing that they send leaves this host."""
