"""The names of sets of events: a role such as "data", in a sample of ``[samples]``."""

MONTE_CARLO = "accepted", "generated"
SAMPLES = "data", *MONTE_CARLO  # the roles that every binned fit needs


def labelled(sample: str, name: str) -> str:
    """``sample/name``, or the bare name where there is only ``[events]``."""
    return f"{sample}/{name}" if sample else name


def split_label(label: str) -> tuple[str, str]:
    """The sample and the role of which `labelled` made this label."""
    sample, _, role = label.rpartition("/")
    return sample, role


def role_of(label: str) -> str:
    """The role, such as "data", of the events with this label."""
    _, role = split_label(label)
    return role
