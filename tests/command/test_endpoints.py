"""A model behind an endpoint: its answers are audited, and a bad reply never becomes a figure."""

import json
import time
from contextlib import ExitStack
from itertools import count

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.pyfunc import scoring_server
from sklearn.linear_model import LogisticRegression

from faircode import InputError
from pipeline.portable.inputs import ModelError
from pipeline.serving import endpoint
from pipeline.serving.batching import BatchedEndpoint
from pipeline.serving.endpoint import TOKEN_VARIABLE, Endpoint
from pipeline.serving.invocations import request_body, rows_of
from tests.command.scoring_server import Reply, ScoringServer
from tests.support import people

PEOPLE = people(3000, gap=0.6)
INPUTS = ["signal", "years"]
MODEL = LogisticRegression().fit(PEOPLE[INPUTS], PEOPLE.label)
MANY = pd.DataFrame({"x": np.random.default_rng(1).normal(size=25_000)})
TOKEN = "dummy-token-7Hq2"


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(endpoint, "_WAITS", (0, 0, 0))
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    with ExitStack() as servers:
        yield lambda answer: servers.enter_context(ScoringServer(answer))


def decisions(request):
    return MODEL.predict(request.frame[INPUTS])


def signs(request):
    return (request.frame.x > 0).to_numpy(int)


def through(server, **settings):
    return {"endpoint": server.url, "inputs": INPUTS, "drivers": False} | settings


def scored(server, rows=MANY):
    return BatchedEndpoint(Endpoint(server.url), None).predict(rows)


def as_mlflow_serves(folder):
    """MLflow's own handling of a request."""
    model = mlflow.pyfunc.load_model(folder)
    schema = model.metadata.get_input_schema()

    def answer(request):
        try:
            reply = scoring_server.invocations(request.body, "application/json", model, schema)
        except mlflow.MlflowException as error:
            return Reply(error.get_http_status_code(), error.serialize_as_json())
        return Reply(reply.status, reply.response)

    return answer


def save(**options):
    signature = mlflow.models.infer_signature(PEOPLE[INPUTS])
    options |= {"signature": signature, "pip_requirements": [], "serialization_format": "pickle"}
    mlflow.sklearn.save_model(MODEL, "m", **options)


def test_only_the_inputs_are_sent_and_the_answers_are_audited(cli, serve):
    server = serve(decisions)
    ran = cli.audit(PEOPLE, model=through(server))
    assert cli.decided(ran, PEOPLE, MODEL.predict(PEOPLE[INPUTS]))
    for request in server.received:
        assert json.loads(request.body).keys() == {"dataframe_split"}
        assert list(request.frame) == INPUTS
        assert "Authorization" not in request.headers
    notices = {notice["code"] for notice in ran.record["notices"]}
    assert {"endpoint_unidentified", "no_scores_returned", "unseen_not_checked"} <= notices


def test_scores_and_drivers_are_those_of_the_loaded_model(cli, serve):
    save(pyfunc_predict_fn="predict_proba")
    server = serve(as_mlflow_serves("m"))
    here = cli.audit(PEOPLE, model={"uri": "m", "threshold": 0.4})
    there = cli.audit(PEOPLE, model={"uri": "m", "threshold": 0.4, "endpoint": server.address})
    assert there.record["counts"] == here.record["counts"]
    assert there.table("drivers.csv").equals(here.table("drivers.csv"))
    assert "no_scores_returned" not in str(there.record["notices"])


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_other_tasks(cli, serve, task):
    if task == "multiclass":
        settings = {"favourable": ["high"], "label": {"column": "truth"}}

        def model(rows):
            return np.array(["low", "middle", "high"])[np.digitize(rows.signal, [-0.4, 0.4])]
    else:
        settings = {"favourable": "higher", "label": {"column": "truth"}}

        def model(rows):
            return (rows.signal * 3 + rows.years / 7).to_numpy()

    table = PEOPLE.assign(truth=model(PEOPLE.assign(signal=PEOPLE.signal + PEOPLE.label / 3)))
    server = serve(lambda request: model(request.frame))
    there = cli.audit(table, task=task, model=through(server), **settings)
    column = cli.audit(table.assign(decision=model(table)), task=task, **settings)
    pd.testing.assert_frame_equal(there.gaps, column.gaps)
    backwards = serve(lambda request: model(request.frame)[::-1])
    assert cli.audit(table, task=task, model=through(backwards), **settings).refused("order")


def test_monitoring(cli, serve):
    table = PEOPLE.assign(day=np.repeat(pd.date_range("2025-01-01", periods=6, freq="MS"), 500))
    table["decision"] = MODEL.predict(table[INPUTS])

    def monitor(**settings):
        config = cli.config(table, data={"period": {"column": "day"}}, **settings)
        return cli.write("monitor", config, "--no-tracking")

    there, column = monitor(model=through(serve(decisions))), monitor()
    assert there.code == column.code != 2
    assert (there.folder / "periods.csv").read_text() == (column.folder / "periods.csv").read_text()
    short = serve(lambda request: decisions(request)[1:])
    assert monitor(model=through(short)).refused("499 results for 500 rows")


def test_no_verdict_goes_on_the_version_that_gives_the_signature(cli, serve, client):
    save()
    client.create_registered_model("behind-an-endpoint")
    client.create_model_version("behind-an-endpoint", (cli.folder / "m").as_uri())
    model = {"uri": "models:/behind-an-endpoint/1", "endpoint": serve(decisions).url}
    ran = cli.audit(PEOPLE, tracked=True, model=model | {"drivers": False})
    assert ran.record["provenance"]["model"]["registered"] is None
    assert ran.record["provenance"]["model"]["inputs"] == INPUTS
    version = client.get_model_version("behind-an-endpoint", "1")
    assert not version.tags
    assert not version.description
    assert cli.audit(PEOPLE, "--replace", tracked=True, model=model).refused("--replace")


def test_many_rows_go_in_batches_with_few_extra(serve):
    server = serve(signs)
    assert np.array_equal(scored(server)["0"], MANY.x > 0)
    sizes = [len(request.frame) for request in server.received]
    assert max(sizes) <= 10_040
    assert sum(sizes) < 1.03 * len(MANY)


REORDERINGS = {
    "reversed": lambda answers: answers[::-1],
    "sorted": np.sort,
    "shuffled": np.random.default_rng(0).permutation,
    "shifted": lambda answers: np.roll(answers, 1),
    "halves swapped": lambda answers: np.roll(answers, len(answers) // 2),
}


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=REORDERINGS)
@pytest.mark.parametrize("which", [0, 1, 3, 4, "all"])
@pytest.mark.parametrize("cutoff", [0, 2.3])
def test_a_reordered_reply_is_refused(serve, reorder, which, cutoff):
    numbers = count()

    def answer(request):
        answers = (request.frame.x > cutoff).to_numpy(int)
        return reorder(answers) if which in (next(numbers), "all") else answers

    with pytest.raises(ModelError, match="not in the order of the rows"):
        scored(serve(answer))


def test_order_is_still_checked_where_the_first_rows_all_get_one_answer(serve):
    ascending = MANY.sort_values("x")
    assert np.array_equal(scored(serve(signs), ascending)["0"], ascending.x > 0)
    with pytest.raises(ModelError, match="order"):
        scored(serve(lambda request: np.sort(signs(request))), ascending)


def test_a_model_that_is_replaced_meanwhile_is_refused(serve):
    server = serve(lambda request: request.frame.x.to_numpy() + (len(server.received) > 3) / 20)
    with pytest.raises(ModelError, match="the model changed"):
        scored(server)


def test_rounding_and_a_request_id_are_no_disorder(serve):
    random = np.random.default_rng(0)

    def answer(request):
        scores = request.frame.x + random.normal(0, 1e-6, len(request.frame))
        return [{"prediction": score, "request": len(server.received)} for score in scores]

    server = serve(answer)
    assert np.allclose(scored(server).prediction, MANY.x, atol=1e-5)


BAD_REPLIES = {
    "short": (lambda answers: answers[:-1], "results for"),
    "long": (lambda answers: [*answers, 1], "results for"),
    "empty": (lambda answers: [], "0 results"),
    "padded": (lambda answers: [*answers[:-9], *[None] * 9], "blank for 9"),
    "other columns": (lambda answers: [{"error": "Ann Smith"} for _ in answers], "same columns"),
    "ragged": (lambda answers: {"a": answers, "b": answers[1:]}, "same form"),
    "a page": (lambda answers: Reply(200, "<p>Ann Smith</p>"), "not JSON"),
    "an error with status 200": (lambda answers: Reply(200, '{"error": "Ann Smith"}'), "no `pred"),
    "refused": (lambda answers: Reply(400, "Ann Smith"), "status 400"),
    "accepted only": (lambda answers: Reply(202, "Ann Smith"), "status 202"),
}


@pytest.mark.parametrize(("spoil", "said"), BAD_REPLIES.values(), ids=BAD_REPLIES)
def test_one_bad_reply_among_good_ones_is_refused_and_not_quoted(serve, spoil, said):
    def answer(request):
        answers = signs(request).tolist()
        return spoil(answers) if len(server.received) == 4 else answers

    server = serve(answer)
    with pytest.raises(ModelError, match=said) as raised:
        scored(server)
    assert "Ann Smith" not in str(raised.value)
    assert len(server.received) == 4


PASSING_FAULTS = [Reply(503), Reply(429), Reply(None), Reply(200, "{", {"Content-Length": 99})]


@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_retries_are_bounded(serve, fault):
    flaky = serve(lambda request: signs(request) if len(flaky.received) % 3 == 0 else fault)
    assert np.array_equal(scored(flaky, MANY[:900])["0"], MANY.x[:900] > 0)
    broken = serve(lambda request: fault)
    with pytest.raises(ModelError, match="after 4 tries"):
        scored(broken)
    assert len(broken.received) == 4


def test_waiting_is_bounded(serve, monkeypatch):
    waits = []
    monkeypatch.setattr(endpoint, "sleep", waits.append)
    with pytest.raises(ModelError, match="429"):
        scored(serve(lambda request: Reply(429, headers={"Retry-After": 86400})))
    assert waits == [60, 60, 60]
    monkeypatch.setenv("MLFLOW_DEPLOYMENT_PREDICT_TIMEOUT", "0.05")
    with pytest.raises(ModelError, match="did not answer within"):
        scored(serve(lambda request: time.sleep(0.3) or Reply(None)))


def test_batches_shrink_to_what_the_server_takes(serve):
    server = serve(lambda request: Reply(413) if len(request.frame) > 200 else signs(request))
    assert np.array_equal(scored(server, MANY[:2001])["0"], MANY.x[:2001] > 0)
    with pytest.raises(ModelError, match="413"):
        scored(serve(lambda request: Reply(413)))


def test_blanks_go_as_null_only_to_a_server_that_refuses_nan(serve):
    rows = MANY[:900].mask(MANY[:900] > 2)
    lenient = serve(signs)
    strict = serve(lambda request: Reply(400) if b"NaN" in request.body else signs(request))
    for server in (lenient, strict):
        assert np.array_equal(scored(server, rows)["0"], rows.x > 0)
    assert not any(b"null" in request.body for request in lenient.received)
    assert sum(b"NaN" in request.body for request in strict.received) == 1
    with pytest.raises(ModelError, match="infinite"):
        scored(strict, rows.replace(rows.x[0], np.inf))


def test_a_failure_does_not_change_how_blanks_are_sent(serve):
    server = serve(lambda request: Reply(400) if len(server.received) == 3 else signs(request))
    with pytest.raises(ModelError, match="400"):
        scored(server, MANY.mask(MANY > 2))


@given(st.lists(st.tuples(st.floats(), st.integers(-(2**63), 2**63 - 1), st.text()), min_size=1))
def test_mlflow_reads_back_exactly_what_was_sent(rows):
    sent = pd.DataFrame(rows, columns=["number", "whole", "text"])
    body = request_body(list(sent), rows_of(sent))
    pd.testing.assert_frame_equal(
        scoring_server.infer_and_parse_data(json.loads(body)), sent, check_exact=True
    )


def test_the_token_is_sent_and_kept_nowhere(cli, serve, client, monkeypatch):
    def answer(request):
        if request.headers.get("Authorization") == f"Bearer {TOKEN}":
            return decisions(request)
        return Reply(401, f"{request.headers} {request.body}")

    server = serve(answer)
    model = through(server, endpoint=f"{server.url}?code=dummy-key-in-address")
    monkeypatch.setenv(TOKEN_VARIABLE, "dummy-wrong-token")
    refused = cli.audit(PEOPLE, tracked=True, model=model)
    assert refused.refused("401", TOKEN_VARIABLE)
    monkeypatch.setenv(TOKEN_VARIABLE, f"{TOKEN}\n")
    ran = cli.audit(PEOPLE, tracked=True, model=model)
    experiment = client.get_run(ran.record["provenance"]["run_id"]).info.experiment_id
    runs = [run.to_dictionary() for run in client.search_runs([experiment], max_results=2)]
    kept = f"{refused} {ran} {ran.record} {runs}"
    assert "dummy-" not in kept
    assert "dataframe_split" not in kept
    assert server.received[0].path.endswith("?code=dummy-key-in-address")


def test_rows_follow_neither_a_redirect_nor_a_proxy(serve, monkeypatch):
    elsewhere = serve(signs)
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, elsewhere.address)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ModelError, match="never follow a redirect"):
        scored(serve(lambda request: Reply(307, headers={"Location": elsewhere.url})))
    assert not elsewhere.received


def test_a_token_never_crosses_the_network_unencrypted(monkeypatch):
    """No request is made: the address is refused as it is read."""
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    with pytest.raises(InputError, match="Use https"):
        Endpoint("http://models.invalid/invocations")


def test_mlflow_s_error_gives_the_missing_input_and_no_row(cli, serve):
    save()
    ran = cli.audit(PEOPLE, model=through(serve(as_mlflow_serves("m")), inputs=["signal", "town"]))
    assert ran.refused("lacks the inputs ['years']")
    assert "Nice" not in ran.err


def test_settings_that_cannot_work_are_refused_before_any_row_is_sent(cli, serve):
    server = serve(decisions)
    with_password = server.url.replace("//", "//ann:dummy-password@")
    refusals = [
        ({"model": through(server, inputs=[])}, "List those columns in `inputs`"),
        ({"model": through(server, inputs=["salary"])}, "salary"),
        ({"model": through(server, env_manager="uv")}, "leave out `env_manager`"),
        ({"model": through(server, endpoint="invocations")}, "must be an address"),
        ({"model": through(server, endpoint=with_password)}, TOKEN_VARIABLE),
        ({"model": through(server), "mitigation": {}}, "model.score"),
        ({"model": {"prediction": {"column": "decision"}, "env_manager": "uv"}}, "with `uri`"),
    ]
    for settings, said in refusals:
        ran = cli.audit(PEOPLE, **settings)
        assert ran.refused(said), ran.err
        assert "dummy-password" not in ran.err
    assert not server.received
