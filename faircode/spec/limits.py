"""How large an audit may be. Each limit lies above real use."""

MAX_GROUPS = 1_000
MAX_TABLES = 500
MAX_CLASSES = 50
MAX_PROBABILITIES = 20
MAX_BOXES = 50
MAX_COMBINATIONS = 20_000  # of ticked boxes
MAX_OUTCOMES = 10
MAX_NUMBERS = 20  # A column with more different ones is a measure, not a set of categories.
MAX_CONTROLS = 6
MAX_SLICES = 100
MAX_STRATA = 100_000
MAX_PERIODS = 5_000
MAX_PERIOD_CELLS = 200_000
