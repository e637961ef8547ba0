"""The table that the closure studies print."""

import numpy as np


def report(names, pulls):
    """Mean and width of pulls (toy, quantity), and how many standard errors each is off."""
    means, widths, toys = pulls.mean(axis=0), pulls.std(axis=0, ddof=1), len(pulls)
    off = np.array([means / widths * np.sqrt(toys), (widths - 1) * np.sqrt(2 * (toys - 1))])
    for name, mean, width, (a, b) in zip(names, means, widths, off.T, strict=True):
        print(f"  {name:34} mean {mean:+.2f} ({a:+.1f} s.e.)  width {width:.2f} ({b:+.1f} s.e.)")
    print(
        f"  pooled: mean {pulls.mean():+.3f}, width {pulls.std(ddof=1):.3f};",
        f"worst {abs(off).max():.1f} s.e.",
    )
