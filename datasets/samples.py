"""The names of sets of events: a role such as "data", in a sample of ``[samples]``."""

MONTE_CARLO = "accepted", "generated"
SAMPLES = "data", *MONTE_CARLO  # the roles that every binned fit needs


def labelled(sample: str, name: str) -> str:
    """``sample/name``, or the bare name where there is only ``[events]``."""
    return f"{sample}/{name}" if sample else name
