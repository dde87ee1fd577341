"""A real server on loopback, and Debian's Chromium."""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect, sync_playwright
from samples import run_command

from kgvqa import demo
from kgvqa.demo import shipped_photo
from kgvqa.workspace import Workspace

MARKUP = "<img src=x onerror=alert(1)>${alert(2)}{{3}}"
PATIENCE = 90


@contextmanager
def serving(workspace, **environment):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = [sys.executable, "-m", "kgvqa", "--workspace", workspace.folder, "serve", "--port", str(port)]
    with subprocess.Popen(line, env=os.environ | environment) as server:
        try:
            for _ in range(PATIENCE * 5):
                assert server.poll() is None
                with suppress(httpx.ConnectError):
                    httpx.get(f"http://127.0.0.1:{port}", timeout=PATIENCE)
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def site(tmp_path_factory, trained_world):
    workspace = Workspace(shutil.copytree(trained_world, tmp_path_factory.mktemp("web") / "workspace", symlinks=True))
    run_command(workspace, "ingest", "facts", demo.FACTS, "--source", "demo")
    with serving(workspace) as url:
        yield url


@pytest.fixture
def page(site):
    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("The page's tests need chromium. In CI this is a failure.")
    trouble = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        page.on(
            "request", lambda request: request.url.startswith((site, "data:", "blob:")) or trouble.append(request.url)
        )
        page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
        expect.set_options(timeout=PATIENCE * 1000)
        page.goto(site)
        yield page
    assert trouble == []


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.server
def test_ask_edit_and_ask_again(page, tmp_path):
    click(page, "Ask")
    expect(page.get_by_role("alert")).to_have_text("Drop a photo first.")
    page.locator("input[type=file]").set_input_files(shipped_photo("coffee.png"))
    expect(page.locator(".image-frame img")).to_be_visible()
    page.get_by_label("Question").fill("Who makes the cup?")
    click(page, "Ask")
    card = page.locator(".kgvqa-answer")
    expect(card).to_contain_text("No fact bore on this answer.")

    page.get_by_text("Add or remove a fact").click()
    for label, text in {"Head": "espresso cup", "Relation": "made by", "Tail": "Acme"}.items():
        page.get_by_label(label).fill(text)
    click(page, "Add")
    expect(page.get_by_text("Added the fact.")).to_be_visible()
    click(page, "Ask")
    expect(card.locator(".answer")).to_have_text("acme")
    expect(card.locator("svg")).to_contain_text("MadeBy")
    expect(card.locator("img")).to_be_visible()
    page.screenshot(path=os.environ.get("KGVQA_SCREENSHOT", tmp_path / "page.png"), full_page=True)

    click(page, "Remove")
    expect(page.get_by_text("Removed the fact.")).to_be_visible()
    click(page, "Ask")
    expect(card).to_contain_text("No fact bore on this answer.")
    page.get_by_label("Model").click()
    page.get_by_role("option", name="ours").click()
    page.get_by_label("Question").fill(f"What is the spoon made of? {MARKUP[-16:]}")
    click(page, "Ask")
    expect(card).to_contain_text(MARKUP[-16:])
    expect(card.locator(".answer")).to_have_text("steel")


@pytest.mark.server
def test_browse_and_cypher_show_text_as_text_and_never_write(page):
    page.get_by_role("tab", name="Browse").click()
    page.get_by_label("Concept").fill("Spoons")
    click(page, "Show its facts")
    expect(page.get_by_role("cell", name="spoon is made of steel")).to_be_visible()
    page.get_by_label("Concept").fill(MARKUP)
    click(page, "Show its facts")
    expect(page.get_by_text(MARKUP)).to_be_visible()

    page.get_by_role("tab", name="Cypher").click()
    click(page, "Run")  # The example, which also shows that the tab has finished mounting.
    expect(page.get_by_role("cell", name="AtLocation").first).to_be_visible()
    page.get_by_label("Read-only Cypher").fill(f"RETURN '{MARKUP}' AS text, 7 AS number")
    click(page, "Run")
    expect(page.get_by_role("row").last.get_by_role("cell")).to_have_text([MARKUP, "7"])
    page.get_by_label("Read-only Cypher").fill("MATCH (c:Concept) DETACH DELETE c")
    click(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("only reads")


@pytest.mark.server
def test_eight_users_at_once_get_what_each_would_alone(site):
    questions = ["What animal is this?", "What is the spoon made of?"]
    asked = [
        (photo, text, run)
        for photo in ("coffee.png", "chelsea.png")
        for text in questions
        for run in ("reader", "ours")
    ]

    def ask(photo, question, run):
        return Client(site, verbose=False, analytics_enabled=False).predict(
            handle_file(shipped_photo(photo)), question, run, api_name="/ask"
        )

    with ThreadPoolExecutor(8) as users:
        together = list(users.map(ask, *zip(*asked, strict=True)))
    assert len(set(together)) == 8
    assert all("kgvqa-answer" in card for card in together)
    assert together == [ask(*each) for each in asked]


@pytest.mark.server
def test_another_site_cannot_use_the_page(site):
    assert httpx.get(site).status_code == 200
    assert httpx.get(site, headers={"Host": "elsewhere.invalid"}).status_code == 403
    assert httpx.post(f"{site}/gradio_api/call/add", headers={"Origin": "http://elsewhere.invalid"}).status_code == 403


@pytest.mark.server
def test_with_a_login_nothing_works_without_it(workspace):
    with (
        serving(workspace, KGVQA_WEB_USERNAME="user", KGVQA_WEB_PASSWORD="secret") as url,
        httpx.Client(base_url=url) as user,
    ):

        def browse():
            return user.post("/gradio_api/call/browse", json={"data": ["cup"]}).status_code

        user.post("/login", data={"username": "user", "password": "wrong"})
        assert (user.get("/config").status_code, browse()) == (401, 401)
        user.post("/login", data={"username": "user", "password": "secret"})
        assert (user.get("/config").status_code, browse()) == (200, 200)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1"])
def test_any_address_but_loopback_needs_a_login(host):
    from kgvqa.errors import InputError
    from kgvqa.web.server import login_for

    assert login_for("127.0.0.1") is login_for("localhost") is None
    with pytest.raises(InputError, match="KGVQA_WEB_PASSWORD"):
        login_for(host)
