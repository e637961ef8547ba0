"""What Dask runs in each worker of argand's own local cluster, as that starts."""

from argand.collector import collect_rarely


def dask_setup(_worker: object) -> None:
    """Prepare the process before its first task imports the libraries."""
    collect_rarely()
