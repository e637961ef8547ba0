"""Which model is a special case of which."""

import pytest

from argand.config.nesting import is_special_case

FLOATING = {"mass": {"start": 1.3}, "waves": ["D1+"]}
FIXED = {"mass": {"start": 1.3, "fixed": True}, "waves": ["D1+"]}


@pytest.mark.parametrize("name", ["a2", "events", "start", "phase", "waves", "branching"])
def test_the_name_of_a_resonance_means_nothing(name):
    def model(resonance):
        return {
            "stage2": {"resonances": {"a0": FLOATING} | ({name: resonance} if resonance else {})}
        }

    assert is_special_case(model(FIXED), model(FLOATING))
    assert is_special_case(model(None), model(FLOATING))
    assert not is_special_case(model(FLOATING), model(FIXED))
    assert not is_special_case(model(FLOATING), model(None))
    assert not is_special_case(model(FIXED | {"shape": "bowler"}), model(FLOATING))


def test_the_waves_of_a_reaction_are_tables():
    reaction = {"reaction": {"waves": [{"name": "S"}, {"name": "P", "sector": "other"}]}}
    assert is_special_case(reaction | {"a2": FIXED}, reaction | {"a2": FLOATING})
