"""Which arm a user is in."""

import hashlib
from bisect import bisect_right
from itertools import accumulate

from fancycle.core.config.ab import AbConfig


def assign(user_id: str, ab: AbConfig) -> str:
    """The user's arm, or "" when no arms are configured.

    It depends only on the salt, the id and the weights, so every process agrees. Arms are taken
    in order of name: rearranging the config file moves nobody.
    """
    names = sorted(name for name, arm in ab.arms.items() if arm.weight)
    if not names:
        return ""
    hashed = hashlib.sha256(f"{ab.salt}\0{user_id}".encode()).digest()
    point = int.from_bytes(hashed[:6]) / 2**48
    edges = list(accumulate(ab.arms[name].weight for name in names))
    return names[bisect_right(edges, point * edges[-1])]
