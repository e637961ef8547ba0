"""Reading ``stage2.input`` of a FAT analysis: the table of measured branching fractions."""

from collections.abc import Collection

from argand.analyses.fat.modes import Fat, predictions
from argand.analyses.fat.parameters import make_parameters
from argand.datasets.tables import read_table
from argand.errors import suggest
from argand.stage2_resfit.branching_fractions import BranchingFit

_MOST_SIGMAS_BELOW_ZERO = 3  # a measured fraction may fluctuate to a negative value


def _modes_spelled(text: str, known: Collection[str]) -> list[str]:
    """The modes that a row may mean. Case and blanks count only where they tell two apart."""
    text = " ".join(text.replace("→", "->").split())
    if text in known:
        return [text]
    letters = text.lower().replace(" ", "")
    return [name for name in known if name.lower().replace(" ", "") == letters]


def read_measured(analysis: Fat) -> BranchingFit:
    """The fit of the config's parameters to the table ``stage2.input``."""
    config = analysis.need(analysis.config.stage2, "stage2")
    known = predictions(analysis)
    path = analysis.existing(config.input, "stage2.input")
    table = read_table(path, ["mode", "percent", "error"])
    values = table.numbers("percent") / 100
    errors = table.numbers("error") / 100
    names = []
    for row, text in enumerate(table.columns["mode"]):
        modes = _modes_spelled(text, known)
        if not modes:
            raise table.error(row, f'there is no mode "{text}". {suggest(text, known)}')
        if len(modes) > 1:
            raise table.error(row, f'"{text}" may be "{modes[0]}" or "{modes[1]}". Write that.')
        if not (errors[row] > 0 and -_MOST_SIGMAS_BELOW_ZERO * errors[row] < values[row] <= 1):
            raise table.error(row, "needs a positive error, and a value from 0 to 100 per cent.")
        names.append(modes[0])
    functions = [known[name] for name in names]
    return BranchingFit(make_parameters(analysis), names, functions, values, errors)


def too_few_points(table: BranchingFit) -> list[str]:
    """A warning if the modes and constraints are fewer than the free parameters."""
    parameters = table.parameters
    loose = [p.name for p in parameters.members if p.free and not p.constraint]
    modes = len(set(table.names))
    if modes >= len(loose):
        return []
    return [
        f"stage2.input measures {modes} modes, too few to determine {len(loose)} free parameters. "
        f"Add modes, or fix or constrain at least {len(loose) - modes} of {', '.join(loose)}."
    ]
