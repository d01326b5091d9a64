import base64
import io
import json
import os
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import vitruv
from vitruv.harness.contract.settings import flag

KEY = "sk-not-a-real-key"


def question(request):
    return request["messages"][0]["content"][1]["text"]


def completion(message, ending):
    return 200, {}, json.dumps({"choices": [{"message": message, "finish_reason": ending}]}).encode()


def about_samples(server):
    return [request for request in server.requests if "Q1." in question(request)]


@pytest.fixture
def judged(photos, server):
    """Sample i asks one question, `about i`. Seven of the nine have an image, which is small and shows no face."""
    for index in range(7):
        Image.new("RGB", (32, 24), (index, 0, 0)).save(photos["pred"] / f"{index}.png")
    path = photos["gt"] / "data/multihuman_metadata.json"
    samples = [sample | {"vlm_questions": [f"about {i}?"]} for i, sample in enumerate(json.loads(path.read_text()))]
    path.write_text(json.dumps(samples))
    return photos | {"judge": server.url, "judge_model": "seer", "judge_retries": 0, "task": 4}


def score(options, **more):
    return vitruv.score("multihuman", **options | more)


def test_the_judge_gets_the_image_then_the_questions_and_its_raw_reply_is_kept(judged, server, tmp_path):
    replies = {"about 0": "4 (Partially)", "about 1": "1. 9", "about 2": "<think>0?</think>9"}
    server.script = lambda request: next((v for k, v in replies.items() if k in question(request)), "9")

    run = score(judged, out=tmp_path / "run")

    request = next(request for request in server.requests if "Q1. about 3? Choices: 0(No)" in question(request))
    sent = base64.b64decode(request["messages"][0]["content"][0]["image_url"]["url"].partition(",")[2])
    assert_array_equal(Image.open(io.BytesIO(sent)), Image.open(judged["pred"] / "3.png").convert("RGB"))
    assert (request["path"], request["model"], request["temperature"]) == ("/v1/chat/completions", "seer", 0)
    assert run.metrics["action_simple"].value == pytest.approx((50 + 6 * 100) / 9)
    assert run.metrics["action_simple_released"].value == pytest.approx((50 + 20 + 4 * 100) / 6)
    kept = [json.loads(line)["answers"] for line in (run.path / "features.jsonl").read_text().splitlines()]
    assert (kept[:3], "judge:seer" in run.signature) == (list(replies.values()), True)


def test_nothing_is_paid_for_twice_and_nothing_stale_is_reused(judged, server, tmp_path):
    def requests_of(**changes):
        server.requests.clear()
        return score(judged, **changes).signature, len(server.requests)

    (tmp_path / "prompt.txt").write_text("In {count} digits {braces}: {questions}")
    signature, count = requests_of()
    assert (count, requests_of()) == (1 + 7, (signature, 0))

    Image.new("RGB", (40, 40)).save(judged["pred"] / "0.png")
    assert requests_of() == (signature, 1 + 1)
    others = [requests_of(judge_model="other"), requests_of(judge_prompt=tmp_path / "prompt.txt")]
    assert [(other != signature, count) for other, count in others] == [(True, 8)] * 2
    assert question(server.requests[-1]).startswith("In 1 digits {braces}: Q1. about")


def test_an_image_one_pixel_high_is_judged_and_previewed(judged, server, tmp_path):
    Image.new("RGB", (5000, 1)).save(judged["pred"] / "0.png")

    run = score(judged, out=tmp_path / "run")

    assert (run.metrics["action_simple_released"].value, run.warnings) == (100, [])


def test_requests_are_concurrent(judged, server):
    all_in = threading.Barrier(7, timeout=20)
    server.script = lambda request: "9" if "Q1." not in question(request) or all_in.wait() >= 0 else None

    assert score(judged, jobs=1).metrics["action_simple_released"].value == 100


def test_a_rate_limit_is_waited_out_and_a_server_error_tried_again(judged, server):
    script, arrivals = iter(["ok", (429, {}, b'{"retryDelay": "0.3s"}'), (500, {"Retry-After": 0.01}, b"")]), []
    server.script = lambda request: arrivals.append(time.monotonic()) or next(script, "9")

    run = score(judged, judge_retries=2, judge_jobs=1)

    assert (run.metrics["action_simple_released"].value, run.incomplete, len(server.requests)) == (100, [], 10)
    assert arrivals[2] - arrivals[1] >= 0.3


@pytest.mark.parametrize(
    "passing",
    [
        (200, {"Retry-After": 0}, b'\n{"error": {"message": "Rate limited upstream", "code": 429}}'),
        (503, {"Retry-After": "Thu, 01 Jan 99999999999999999999 00:00:00 GMT"}, b""),
    ],
)
def test_an_error_inside_a_200_or_with_an_absurd_wait_is_tried_again(shared, server, passing):
    from vitruv.models.judge import Judge

    server.script = lambda request: passing if len(server.requests) == 1 else "9"

    with closing(Judge(server.url, "seer", timeout=60, retries=1)) as judge:
        assert (judge.ask(None, "?"), len(server.requests)) == ("9", 2)


@pytest.mark.parametrize(
    "failure",
    [
        (500, {}, b"overloaded"),
        (429, {}, b"quota"),
        (400, {}, b"this image is refused"),
        (200, {}, b"<html>maintenance</html>"),
        (200, {}, b'{"choices": []}'),
        (200, {}, b'{"choices": [{"message": {"content": 9}}]}'),
        (200, {}, b'{"choices": [{"message": {"content": null}, "finish_reason": "length"}]}'),
        (200, {}, b'{"choices": [{"message": {"content": ""}, "finish_reason": "abort"}]}'),
        (307, {"Location": "/elsewhere"}, b""),
        "time-out",
    ],
)
def test_an_outage_is_no_score_and_the_same_command_completes_it(cli, judged, server, tmp_path, failure):
    def failing(request):
        if "about 4" not in question(request):
            return "9"
        return time.sleep(3) if failure == "time-out" else failure

    options = judged | {"out": tmp_path / "run", "judge_timeout": 2 if failure == "time-out" else 60}
    command = ["score", "multihuman", *(flag(k) if v is True else f"{flag(k)}={v}" for k, v in options.items())]
    server.script = failing
    done = cli(*command)

    run = vitruv.load(tmp_path / "run")
    assert (done.code, "count_accuracy" in done.out, "until a rerun" in done.err) == (3, True, True)
    assert [run.metrics[name].value for name in ("action_simple", "action_simple_released")] == [None, None]
    assert (len(run.failed), (run.path / "features.jsonl").read_text().count("judge_error")) == (2, 1)
    assert len(about_samples(server)) == 7

    server.script, server.requests = lambda request: "9", []
    done = cli(*command)

    assert (done.code, len(about_samples(server)), "Reused 7" in done.err) == (0, 1, True)
    assert vitruv.load(tmp_path / "run").metrics["action_simple"].value == pytest.approx(700 / 9)


def test_a_judge_that_is_down_is_tried_a_bounded_number_of_times(judged, server):
    server.script = lambda request: (503, {"Retry-After": 0.01}, b"")

    run = score(judged, judge_retries=2)

    assert (len(server.requests), run.metrics["action_simple"].value) == (3, None)
    assert ("HTTP 503" in run.incomplete[0], run.metrics["count_accuracy"].value) == (True, 0)


@pytest.mark.parametrize("status", [400, 401, 403, 404])
def test_a_wrong_key_or_model_stops_at_once(judged, server, tmp_path, monkeypatch, status):
    monkeypatch.setenv("VITRUV_JUDGE_KEY", KEY)
    server.script = lambda request: (status, {}, f"no such thing for {KEY}".encode())

    with pytest.raises(vitruv.SetupError, match=rf"HTTP {status}: no such thing for \[key\]"):
        score(judged, judge_retries=5, out=tmp_path / "run")

    assert ({request["key"] for request in server.requests}, about_samples(server)) == ({f"Bearer {KEY}"}, [])
    assert not (tmp_path / "run").exists()


def test_the_key_is_stored_nowhere(judged, server, tmp_path, cache, monkeypatch):
    monkeypatch.setenv("VITRUV_JUDGE_KEY", KEY)
    server.script = lambda request: (
        (500, {}, KEY.encode()) if "about 4" in question(request) else f"<think>{KEY}</think>9"
    )

    run = score(judged, out=tmp_path / "run")

    files = [path for folder in (run.path, cache) for path in folder.rglob("*") if path.is_file()]
    assert (len(files) > 10, [path for path in files if KEY.encode() in path.read_bytes()]) == (True, [])


def test_openais_variables_send_nothing_to_another_server(judged, photos, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Gateway-Key: {KEY}")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)

    score(photos)
    assert not server.requests

    score(judged)
    assert {request["key"] for request in server.requests} == {"Bearer none"}
    assert not [request["headers"] for request in server.requests if KEY in request["headers"]]


def test_images_for_a_judge_on_this_machine_go_through_no_proxy(judged, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)

    score(judged)

    assert {request["path"] for request in server.requests} == {"/v1/chat/completions"}  # a proxy gets the whole URL


@pytest.mark.parametrize("name", ["0.png", "8.png"])
def test_an_image_that_is_written_during_the_run_gets_no_stale_or_absent_reply(judged, server, name):
    def overwriting(request):
        Image.new("RGB", (40, 40)).save(judged["pred"] / name)
        server.script = lambda request: "9"

    server.script = overwriting
    run = score(judged)

    assert (run.metrics["action_simple"].value, "changed during the run" in run.incomplete[0]) == (None, True)
    assert score(judged).metrics["action_simple_released"].value == 100


def test_a_judge_that_was_down_at_first_completes_the_same_run_later(judged, server, tmp_path):
    server.script = lambda request: (503, {}, b"")
    score(judged, out=tmp_path / "run")
    server.script = lambda request: "9"

    run = score(judged, out=tmp_path / "run")

    assert (run.incomplete, run.reused, run.metrics["action_simple_released"].value) == ([], 7, 100)


def test_an_unreadable_reply_is_asked_for_again_with_a_reminder(judged, server, tmp_path):
    server.script = lambda request: "4" if "do not explain" in question(request) else "9, because it is"

    run = score(judged, out=tmp_path / "run")

    for own in (run, vitruv.score("multihuman", gt=judged["gt"], pred=run.path)):
        values = [own.metrics[name].value for name in ("action_simple", "action_simple_released", "judge_fault_rate")]
        assert (values, own.signature) == (pytest.approx([7 * 50 / 9, 100, 0]), run.signature)


@pytest.mark.parametrize(
    "withheld",
    [
        completion({"content": "0"}, "content_filter"),
        completion({"content": "0"}, "length"),
        completion({"content": None, "refusal": "I cannot help with that."}, "stop"),
        (400, {}, b'{"error": {"code": "content_filter"}}'),
        (403, {}, b'{"error": {"message": "This model requires moderation. Your input was flagged."}}'),
        "I cannot help with identifying people.",
    ],
)
def test_a_rare_filtered_refused_or_cut_off_reply_is_no_score_and_is_not_cached(judged, server, withheld):
    path = judged["gt"] / "data/multihuman_metadata.json"
    path.write_text(path.read_text().replace('"about 0?"', ", ".join(['"about 0?"'] * 20)))
    answers = {"about 4": withheld, "about 0": "9" * 20}
    server.script = lambda request: next((v for k, v in answers.items() if k in question(request)), "9")

    run = score(judged)

    values = [run.metrics[name].value for name in ("action_simple", "action_simple_released", "judge_fault_rate")]
    assert (values, run.incomplete) == (pytest.approx([100 * 25 / 27, 100, 1 / 26]), [])
    server.script, server.requests = lambda request: "9", []
    assert (score(judged).metrics["judge_fault_rate"].value, len(about_samples(server))) == (0, 1)


def test_a_server_that_enforces_a_schema_is_asked_for_json(judged, server):
    server.script = lambda request: '{"Q1": "4"}' if "response_format" in request else "9"

    run, as_text = score(judged), score(judged, judge_format="text")

    schema = {"type": "object", "properties": {"Q1": {"type": "string", "enum": ["0", "9", "4"]}}, "required": ["Q1"]}
    form = about_samples(server)[0]["response_format"]["json_schema"]
    assert (form["strict"], form["schema"]) == (True, schema | {"additionalProperties": False})
    assert run.metrics["action_simple"].value == pytest.approx(7 * 50 / 9)
    assert [own.metrics["action_simple_released"].value for own in (run, as_text)] == [None, 100]
    assert ["judge_format:json" in own.signature for own in (run, as_text)] == [True, False]


def test_a_server_that_refuses_a_schema_and_a_temperature_is_asked_without_them(judged, server):
    def fussy(request):
        refused = [key for key in ("temperature", "response_format") if key in request]
        return (400, {}, f"Unsupported parameter: '{refused[0]}'".encode()) if refused else "9"

    server.script = fussy

    run = score(judged)

    assert (run.metrics["action_simple_released"].value, len(server.requests)) == (100, 3 + 7)
    with pytest.raises(vitruv.SetupError, match="--judge-format text"):
        score(judged, judge_format="json")


def test_1800_questions_get_through_a_limit_of_15_a_minute(shared, server, monkeypatch):
    from vitruv.models import judge_limits
    from vitruv.models.judge import Judge, JudgeError

    clock, served, lock = SimpleNamespace(now=0.0), Counter(), threading.Lock()
    clock.monotonic, clock.sleep = lambda: clock.now, lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(judge_limits, "time", clock)

    def limited(request):
        with lock:
            minute, second = divmod(clock.now, 60)
            if served[minute] < 15:
                served[minute] += 1
                return "9"
        body = json.dumps([{"error": {"code": 429, "details": [{"retryDelay": f"{int(60 - second)}s"}]}}])
        raise JudgeError("HTTP 429", is_outage=True, status=429, wait=judge_limits.asked_wait({}, body))

    with closing(Judge(server.url, "seer", timeout=1, retries=1)) as judge, ThreadPoolExecutor(8) as pool:
        monkeypatch.setattr(judge, "_send", limited)
        assert list(pool.map(lambda _: judge.ask(None, "?"), range(1800))) == ["9"] * 1800


@pytest.mark.parametrize(
    "body",
    [
        b'{"error": {"code": "insufficient_quota"}}',
        b'[{"error": {"details": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}, {"retryDelay": "9s"}]}}]',
    ],
)
def test_an_exhausted_quota_stops_all_asking_at_once(judged, server, body):
    server.script = lambda request: (429, {}, body) if len(server.requests) > 3 else "9"

    run = score(judged, judge_retries=6, judge_jobs=1)

    assert (len(server.requests), "quota is used up" in run.incomplete[0]) == (4, True)


def test_images_from_memory_are_judged_as_files_are(judged, server):
    run, options = score(judged), {name: value for name, value in judged.items() if name != "pred"}

    with vitruv.Evaluator("multihuman", **options) as evaluator:
        evaluator.add_batch(range(7), image=[Image.open(judged["pred"] / f"{index}.png") for index in range(7)])
        found = evaluator.result()

    assert (found.scalars(), found.signature) == (run.scalars(), run.signature)


def test_a_dask_worker_with_its_own_cache_does_not_ask_the_judge(judged, server, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="it needs the cluster extra")
    from vitruv.harness.running import dask_workers

    def plan_elsewhere(*arguments, plan=dask_workers.make_plan):
        with monkeypatch.context() as patch:
            patch.setenv("VITRUV_CACHE", str(tmp_path / "another machine"))
            return plan(*arguments)

    monkeypatch.setattr(dask_workers, "make_plan", plan_elsewhere)
    in_process = {"processes": False, "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", protocol="tcp", **in_process) as cluster:
        run = score(judged, scheduler=cluster.scheduler_address)

    assert (run.metrics["action_simple_released"].value, len(server.requests)) == (100, 1 + 7)


def test_a_proxy_that_cannot_be_used_is_a_fault_in_the_set_up(judged, monkeypatch):
    def refusing(**_):
        raise ValueError(f"Unknown scheme for proxy URL socks://me:{KEY}@proxy")

    monkeypatch.setattr("openai.DefaultHttpxClient", refusing)

    with pytest.raises(vitruv.SetupError, match="ALL_PROXY") as caught:
        score(judged)

    assert KEY not in str(caught.value)


def test_only_a_question_without_choices_of_its_own_gets_the_usual_ones(judged, server):
    path = judged["gt"] / "data/multihuman_metadata.json"
    path.write_text(path.read_text().replace("about 0?", "making choices?").replace("about 1?", "up? Choices: 0, 9"))

    score(judged)

    asked = {question(request).splitlines()[2] for request in about_samples(server)}
    assert asked > {"Q1. making choices? Choices: 0(No), 9(Yes), 4(Partially).", "Q1. up? Choices: 0, 9"}


def test_no_request_is_made_whose_reply_could_not_be_kept(judged, server, cache):
    (cache / "judge").write_text("a file in the folder's place")

    with pytest.raises(vitruv.SetupError, match="VITRUV_CACHE"):
        score(judged)

    assert not server.requests


@pytest.mark.skipif(
    "VITRUV_TEST_JUDGE" not in os.environ, reason="set VITRUV_TEST_JUDGE to 'URL MODEL' of a live judge"
)
def test_a_real_judges_replies_are_recorded(photos, tmp_path):
    url, model = os.environ["VITRUV_TEST_JUDGE"].split()

    run = score(photos, judge=url, judge_model=model, out=tmp_path / "run")

    replies = [json.loads(line)["answers"] for line in (run.path / "features.jsonl").read_text().splitlines()]
    assert (run.incomplete, len(replies), all(replies)) == ([], 7, True)
    assert run.metrics["judge_fault_rate"].value is not None
