"""The live page, in headless Chromium."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from streamlsq import GroupedLeastSquares, LeastSquares
from streamlsq.dashboard import Dashboard
from streamlsq.dashboard.recorder import Recorder

expect.set_options(timeout=90_000)  # a first fit compiles its kernels
SOURCE_LENGTHS = """() => [...Bokeh.documents[0].all_models]
    .filter(model => model.type == 'ColumnDataSource').map(source => source.get_length()).sort()"""


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def visit(browser):
    context, problems = browser.new_context(), []

    def visit(url):
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
        page.goto(url)
        return page

    yield visit
    context.close()
    assert not problems


def test_it_follows_the_fit_pauses_and_loses_nothing_on_reloading(visit):
    x = np.arange(5000.0)
    with Dashboard(LeastSquares(), name="disk", limit=20_000) as board:
        page = visit(board.url)
        board.update_many(x, 2 * x + (-1) ** x)
        expect(page.get_by_text("5,000 rows in the fit")).to_be_visible()
        expect(page.get_by_text("5,001", exact=True)).to_be_visible()  # the time to the limit
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        board.update_many([5000], [10_000])
        second = visit(board.url)
        expect(second.get_by_text("5,001 rows in the fit")).to_be_visible()
        expect(page.get_by_text("5,000 rows in the fit")).to_be_visible()
        page.reload()
        expect(page.get_by_text("5,001 rows in the fit")).to_be_visible()
        assert page.evaluate(SOURCE_LENGTHS) == second.evaluate(SOURCE_LENGTHS)
        assert 1500 in page.evaluate(SOURCE_LENGTHS)
        page.context.close()  # before the server, which the pages would try to reach again


def test_keys_of_a_group_that_its_owner_feeds_stay_text(visit):
    markup, fleet = "<img src=x onerror=boom()>$$x$$", GroupedLeastSquares()
    with Dashboard(fleet, name=markup) as board:
        page = visit(board.url)
        fleet.update_many(["a", "a", markup, markup, markup], {markup: range(5)}, range(5))
        expect(page.get_by_text("2 rows in the fit")).to_be_visible()
        page.locator("select").select_option(label=markup)
        expect(page.get_by_text("3 rows in the fit")).to_be_visible()
        expect(page.get_by_text(f"Coefficient: {markup}")).to_be_visible()
        assert page.locator("img").count() == 0
        page.close()


def test_the_demo(visit):
    command = [sys.executable, "-m", "streamlsq", "dashboard", "--demo", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[4]
            assert url.startswith("http://127.0.0.1:")
            with visit(url) as page:
                expect(page.get_by_text("600 rows in the fit")).to_be_visible()
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_history_stays_small_and_keeps_a_spike(rng):
    recorder = Recorder(LeastSquares(window=70))
    for batch in range(50):
        x, y = rng.normal(size=(2, 10_000))
        y[5000] += 1000 * (batch == 1)
        recorder.update_many(x, y, weights=None, times=None)
    past = recorder.past(None)
    assert max(map(len, past[1:])) <= 1500
    assert abs(past.row[np.nanargmax(past.highest)] - 15_000) < 1024
