"""The magics in a real Jupyter kernel."""

import os
import sys
from typing import NamedTuple

import pytest

pytest.importorskip("ipykernel")
manager = pytest.importorskip("jupyter_client.manager")

UBER = "var uber, witness\nP(uber) = 15%\nP(witness | uber) = 0.8\nP(witness | not uber) = 0.2\n"
PATIENCE = 30


class Cell(NamedTuple):
    status: str
    text: str
    html: str


class Kernel:
    def __init__(self, client):
        self.client = client

    def run(self, code, cell_id=None):
        content = {"code": code, "silent": False, "stop_on_error": False, "allow_stdin": False}
        metadata = {"cellId": cell_id} if cell_id else {}
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        texts, pages = [], []
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request["msg_id"]:
                continue
            if content.get("execution_state") == "idle":
                break
            data = content.get("data", {})
            texts += [data.get("text/plain"), content.get("text"), *content.get("traceback", [])]
            pages.append(data.get("text/html", ""))
        replies = iter(lambda: self.client.get_shell_msg(timeout=PATIENCE), None)
        reply = next(r for r in replies if r["parent_header"]["msg_id"] == request["msg_id"])
        return Cell(reply["content"]["status"], "\n".join(filter(None, texts)), "".join(pages))


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    kernels = manager.KernelManager(transport="ipc", ip=str(folder / "k"))
    kernels.kernel_spec.argv[0] = sys.executable
    kernels.start_kernel(cwd=folder, env=os.environ | {"IPYTHONDIR": str(folder)})
    client = kernels.client()
    try:
        client.start_channels()
        client.wait_for_ready(PATIENCE)
        kernel = Kernel(client)
        assert kernel.run("%load_ext bayesdsl") == ("ok", "", "")
        yield kernel
    finally:
        client.stop_channels()
        kernels.shutdown_kernel(now=True)


@pytest.fixture
def kernel(started):
    started.run("%bayes :reset")
    assert started.run(f"%%bayes\n{UBER}", "model") == ("ok", "", "")
    return started


def test_cells_share_a_session_and_show_html(kernel):
    cell = kernel.run("%%bayes\nP(uber | witness)\nP(uber = *)")
    assert cell.text.startswith("P(uber | witness) = 12/29")
    assert "12/29" in cell.html and "<table>" in cell.html


def test_a_derivation_is_typeset(kernel):
    html = kernel.run("%%bayes\nexplain P(uber | witness)").html
    assert "<math" in html and "<mfrac>" in html


def test_a_picture_shows_in_the_page(kernel):
    pytest.importorskip("pygraphviz")
    html = kernel.run('%%bayes\ndraw "uber.svg"').html
    assert "<svg" in html or "<img" in html


def test_a_line_gives_its_result_to_python(kernel):
    code = "answer = %bayes P(uber | witness)\nprint(answer.exact)"
    assert kernel.run(code).text == "12/29\n"
    assert kernel.run("a = 'b'\n%bayes var m: {a}; P(m) = uniform; P(m = a)").text == "P(m = a) = 1"


def test_the_session_and_its_model_show_as_html(kernel):
    kernel.run("session = %bayes")
    for code in ("session", "session.model"):
        html = kernel.run(code).html
        assert "<table>" in html and "witness" in html


def test_a_mistake_fails_the_cell_without_a_traceback(kernel):
    cell = kernel.run("%%bayes\nP(uber) = 0.5\nP(ubr)")
    assert cell.status == "error"
    assert "did you mean  uber" in cell.text and "<cell>:3:3" in cell.text
    assert "Traceback" not in cell.text and ".py" not in cell.text
    assert "3/20" in kernel.run("%bayes P(uber)").text


@pytest.mark.parametrize("cell_id", ["evidence", None])
def test_a_cell_that_is_run_twice_counts_once(kernel, cell_id):
    code = "%%bayes\nobserve likelihood(uber, {true: 17, false: 3})\nP(uber)"
    for _ in range(2):
        assert kernel.run(code, cell_id).text.startswith("P(uber) = 1/2")


def test_an_edited_cell_replaces_all_that_it_said(kernel):
    kernel.run("%%bayes\nobserve witness", "evidence")
    assert "3/71" in kernel.run("%%bayes\nobserve not witness\nP(uber)", "evidence").text
    kernel.run("%%bayes\nvar fine\nP(fine | uber) = 1\nP(fine | not uber) = 0", "more")
    cell = kernel.run("%%bayes\nvar uber: {yes, no}\nP(uber) = uniform\nP(uber = yes)", "model")
    assert cell.status == "ok" and cell.text.endswith("P(uber = yes) = 1/2 = 0.5")
    assert "dropped  P(fine | not uber) = 0" in cell.text and "forgot  not witness" in cell.text


def test_rows_from_another_cell_outlive_a_rerun(kernel):
    first = "%%bayes\nvar a, b\nP(a) = 0.5\nP(b | a) = 1"
    assert "b still needs" in kernel.run(first, "first").html
    kernel.run("%%bayes\nP(b | not a) = 0.5", "second")
    kernel.run(first.replace("0.5", "0"), "first")
    assert kernel.run("%bayes P(b)").text == "P(b) = 1/2 = 0.5"


def test_users_text_stays_text(kernel):
    html = kernel.run('%%bayes\nvar `<b>`: {"<script>", x, y}\nP(`<b>` = x) = 0.1\n:list').html
    assert "&lt;script&gt;" in html and "<script>" not in html and "<b>" not in html


def test_completion(kernel):
    code = "%%bayes\nP(uber | wit"
    reply = kernel.client.complete(code, reply=True, timeout=PATIENCE)["content"]
    assert code[: reply["cursor_start"]] + reply["matches"][0] == f"{code}ness"


def test_a_cell_learns_from_a_frame_by_its_name(kernel):
    kernel.run("%bayes :reset")
    kernel.run("days = {'rain': ['y', 'y', 'n'], 'wet': ['y', 'y', 'n']}")
    cell = "%%bayes\nlearn naive_bayes(rain) from days\nP(rain = y)"
    assert "2/3" in kernel.run(cell, "learn").text
    kernel.run("days['rain'][0] = 'n'\nnew = [{'wet': 'n', 'rain': None}]")
    assert "2/3" in kernel.run("%%bayes\nlet p = 1\nP(rain = y)").text
    assert "1/3" in kernel.run(cell, "learn").text
    assert "filled 1 gap in 1 row of new" in kernel.run("%%bayes\npredict * on new").text
    assert "1 row of new, the oddest" in kernel.run("%%bayes\nscore on new").text
    more = "%%bayes\nlearn tables from days with update = true\nquery P(wet = y | rain = y)"
    assert ["3/4" in kernel.run(more, "more").text for _ in range(2)] == [True, True]
    assert "no data frame named daze" in kernel.run("%%bayes\nscore on daze").text


def test_draw_needs_no_file(kernel):
    pytest.importorskip("pygraphviz")
    whole, part = (kernel.run(f"%%bayes\ndraw {names}") for names in ("", "uber"))
    assert "<svg" in whole.html
    assert "<svg" in part.html
    assert whole.text == "drew 2 variables"
