"""What the exported repository and its client agree on."""

import xxhash

FINGERPRINT = "fingerprint"  # the extra output that says which weights answered
ROWS_A_REQUEST = 64


def fingerprint(serialized: bytes) -> int:
    """Of a graph as the registry holds it. It fits a signed 64-bit integer."""
    return xxhash.xxh3_64_intdigest(serialized) >> 1


def triton_version(version: str) -> str:
    """Triton's versions are numbers: pal-3 is 3."""
    return version.rpartition("-")[2]
