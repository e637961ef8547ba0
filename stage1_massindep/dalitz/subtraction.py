"""Taking a background out of the data by negative weights."""

from dataclasses import replace

from argand.datasets.dalitz_events import DalitzEvents, join_events


def subtract_background(data: DalitzEvents, background: DalitzEvents) -> DalitzEvents:
    """The events of both samples, with the weights of the `background` negated."""
    return join_events([data, replace(background, weights=-background.weights)])
