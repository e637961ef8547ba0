"""The two sizes of the suite: the quick one, and with --full every case of every test."""

import pytest

pytest.register_assert_rewrite("support.invariance", "support.results", "support.store_damage")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every case, at its full size")


def pytest_configure(config):
    for description in (
        "slow: a test that runs only with --full",
        "quick_cases(*places): without --full, only the cases at these places run, counted from 0",
    ):
        config.addinivalue_line("markers", description)


def pytest_collection_modifyitems(config, items):
    if config.getoption("full"):
        return
    quick, left_out = [], []
    for item in items:
        if item.get_closest_marker("slow") or not _is_a_quick_case(item):
            left_out.append(item)
        else:
            quick.append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = quick


def _is_a_quick_case(item):
    """Whether a case is among those that its test names, if it names any."""
    marker = item.get_closest_marker("quick_cases")
    if marker is None:
        return True
    return item.stash[_PLACE] in marker.args


_PLACE = pytest.StashKey[int]()


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem():
    """Number the cases of a test, before any are selected or reordered."""
    cases = yield
    if isinstance(cases, list):
        for place, case in enumerate(cases):
            case.stash[_PLACE] = place
    return cases


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("full"):
        terminalreporter.write_line(
            "This was the quick size. --full adds the slow tests and cases."
        )
