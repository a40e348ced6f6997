"""A trained model that is given a `threshold` or `top_share` decides by it."""

import mlflow
import pytest

from tests.search_support import INPUTS, applicants, held_out, trained


@pytest.mark.parametrize("cutoff", [{"threshold": 0.8}, {"top_share": 0.25}])
def test_a_trained_model_serves_its_cutoff(cli, client, cutoff):
    table = applicants(6000)
    ran = cli.audit(table, tracked=True, model=trained() | cutoff)
    served = mlflow.pyfunc.load_model(ran.printed("Model"))
    test = held_out(table)
    decisions = served.predict(test[INPUTS])
    counts = ran.record["counts"]["overall"]
    assert decisions.sum() == counts["tp"] + counts["fp"]
    if "threshold" in cutoff:
        scores = served.get_raw_model().predict_proba(test[INPUTS])[:, 1]
        assert list(decisions) == list(scores >= 0.8)
    else:
        assert decisions.mean() == pytest.approx(0.25, abs=0.04)
    assert "faircode.audited" not in client.get_run(ran.printed("Run")).data.tags
    assert cli.audit(table, "--model", ran.printed("Model")).gaps.equals(ran.gaps)


@pytest.mark.parametrize("strategy", ["post_processing", "in_processing"])
def test_mitigation_keeps_to_a_trained_models_cutoff(cli, strategy):
    model = trained(strategy=strategy) | {"top_share": 0.25}
    remedy = cli.audit(applicants(5000), model=model).record["remedy"]
    for when in ("before", "after"):
        assert remedy[when]["rates"]["selection_rate"]["value"] == pytest.approx(0.25, abs=0.05)
