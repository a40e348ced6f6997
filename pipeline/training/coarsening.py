"""The step of a model that tells apart only a few bands of some numeric inputs.

It is made only of scikit-learn's and NumPy's parts, so that the model loads without this project.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer

BANDS = 4


def make_coarsening(features: pd.DataFrame) -> Any:
    """Each of these columns gets its band's mean, so it keeps its scale. Blanks stay blank."""
    steps = [
        (f"bands{place}", _to_bands(values), [name])
        for place, (name, values) in enumerate(features.items())
    ]
    coarsening = ColumnTransformer(steps, remainder="passthrough", verbose_feature_names_out=False)
    return coarsening.set_output(transform="pandas")


def _to_bands(values: "pd.Series[Any]") -> Any:
    numbers = values.dropna().to_numpy(float)
    tops = np.unique(np.quantile(numbers, np.arange(1, BANDS) / BANDS, method="lower"))
    tops = tops[tops < numbers.max()]
    if not len(tops):  # most rows have the highest value
        tops = np.array([numbers[numbers < numbers.max()].max()])
    bands = np.searchsorted(tops, numbers)
    means = np.bincount(bands, numbers) / np.bincount(bands)
    # A line through these points is a staircase, which steps up just above each band's top.
    across = np.column_stack([tops, np.nextafter(tops, np.inf)]).ravel()
    up = np.column_stack([means[:-1], means[1:]]).ravel()
    return FunctionTransformer(
        np.interp, kw_args={"xp": across, "fp": up}, feature_names_out="one-to-one"
    )
