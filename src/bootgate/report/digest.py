"""What stands in a report for a value that may hold a secret."""

import functools
import hashlib


@functools.cache
def digest(name: str, value: str) -> str:
    """Two reports must compare with no key, so the name is the salt, and each guess is costly."""
    salt = f"bootgate behaviour {name}".encode()
    made = hashlib.scrypt(value.encode(errors="replace"), salt=salt, n=2**11, r=8, p=1, dklen=6)
    return f"(digest {made.hex()})"
