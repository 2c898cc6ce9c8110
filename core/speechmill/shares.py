"""How many threads each lane should have. A lane is a batch, or the single jobs of one priority."""

from collections.abc import Sequence


def share_out(threads: int, demands: Sequence[int]) -> list[int]:
    """Equal shares, with what one lane cannot use left to the others. Earlier lanes win ties."""
    shares = [0] * len(demands)
    while threads and (hungry := [i for i, share in enumerate(shares) if share < demands[i]]):
        portion = max(1, threads // len(hungry))
        for index in hungry:
            given = min(portion, demands[index] - shares[index], threads)
            shares[index] += given
            threads -= given
    return shares
