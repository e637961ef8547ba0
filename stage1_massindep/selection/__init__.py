"""The choice of waves from a pool: stepwise in each cell, and then tied across the masses."""
