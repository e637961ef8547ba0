"""The numbers that keep the random streams of an analysis apart.

Every generator is seeded with (the config's seed, a stream, …), where the further numbers name the
cell, the start or the replica. So no two uses share their random numbers, and no result depends on
the order in which tasks run. To change a number here would change the results of existing configs.
"""

# The stream of a fit's random starts is the number of its stage, see `Starts`.
STAGE1_STARTS = 1
STAGE2_STARTS = 2
STAGE2_RESAMPLING = 3  # amplitudes drawn from their covariance, for the errors of stage 2
TOY_PILOT = 4  # the small sample that sets the scale of a simulated cell
TOY_EVENTS = 5  # simulated data and Monte Carlo
REPLICA_DATA = 6  # how often each event of the data enters a bootstrap replica
REPLICA_MONTE_CARLO = 7  # the same for the Monte Carlo
REPLICA_STARTS = 8  # the random starts of a replica's fit in one cell
PHASE_SPACE = 9  # the Monte Carlo of a perfect detector
REPLICA_STAGE1_CONSTRAINTS = 10  # the means of a replica's Gaussian constraints in a Dalitz fit
REPLICA_STAGE2_CONSTRAINTS = 11  # the same in a resonance fit
REFIT_STARTS = 12  # the random starts of a fit of stage 2's model to the events
STUDY_TOYS = 13  # the toys that are simulated from a fit
COMPARISON_TOYS = 14  # the noise on stage 2's input, in the toys that calibrate a comparison
SELECTION_STARTS = 15  # the random starts that check a selection of waves
REPLICA_MAPS = 16  # the samples behind the maps of a Dalitz fit, and the bins of its histograms
