"""Run in an old environment: fit models, save each with MLflow, and note its own decisions.

Its arguments are a CSV file, an output folder, and the kinds of model. The file's `label` is
learnt from all other columns but `group`.
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def prepared(estimator: Any, inputs: pd.DataFrame) -> Any:
    numbers = list(inputs.select_dtypes("number"))
    texts = [name for name in inputs if name not in numbers]
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    preparation = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), encoder), texts),
    )
    return make_pipeline(preparation, estimator)


def save(kind: str, table: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Returns the inputs as the model takes them."""
    inputs = table.drop(columns=["group", "label"])
    options: dict[str, Any] = {}  # MLflow works out the requirements, as it does for most users
    if kind == "lightgbm":  # on categories, and without a signature
        texts = inputs.select_dtypes(exclude="number")
        inputs = inputs.astype(dict.fromkeys(texts.columns, "category"))
        model = import_module(kind).LGBMClassifier(n_estimators=30, verbose=-1)
    elif kind == "xgboost":
        inputs = inputs.select_dtypes("number")
        model = import_module(kind).XGBClassifier(n_estimators=30)
    else:
        estimators = {
            "boosting": HistGradientBoostingClassifier(max_iter=30, random_state=0),
            "forest": RandomForestClassifier(10, max_depth=8, random_state=0),
            "linear": LogisticRegression(),
        }
        if kind == "linear":  # with None for blank text, as pandas 2 reads Parquet or a database
            texts = inputs.select_dtypes(exclude="number").astype(object)
            inputs[texts.columns] = texts.where(texts.notna(), None)
        model = prepared(estimators[kind], inputs)
        options["serialization_format"] = "cloudpickle"
    if kind != "lightgbm":
        options["signature"] = mlflow.models.infer_signature(inputs.dropna())
    model.fit(inputs, table["label"])
    flavour = kind if kind in ("lightgbm", "xgboost") else "sklearn"
    getattr(mlflow, flavour).save_model(model, str(folder), **options)
    return inputs


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    out = Path(sys.argv[2])
    for kind in sys.argv[3:]:
        inputs = save(kind, table, out / kind)
        decisions = mlflow.pyfunc.load_model(str(out / kind)).predict(inputs)
        table.assign(decision=decisions).to_csv(out / f"{kind}.csv", index=False)
