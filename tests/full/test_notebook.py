"""The example notebook, executed by Jupyter's kernel and shown in Chromium."""

import shutil

import nbclient
import nbformat
from playwright.sync_api import expect, sync_playwright
from support.tool import ROOT
from traitlets.config import Config


def test_the_example_shows_its_tables_pictures_and_report(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    nbclient.NotebookClient(
        notebook,
        resources={"metadata": {"path": ROOT / "examples"}},
        config=Config(KernelManager={"transport": "ipc", "ip": str(tmp_path / "kernel")}),
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert {output.output_type for output in outputs} == {"execute_result"}

    saved = tmp_path / "notebook.html"
    saved.write_text("".join(output.data.get("text/html", "") for output in outputs))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(saved.as_uri())
        widths = page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)")
        assert widths == [820, 820]
        expect(page.locator("td", has_text="normalising")).to_be_visible()
        report = page.frame_locator("iframe")
        report.get_by_role("link", name="Critical path").click()
        expect(report.locator("#path:target")).to_contain_text("data_loading")
        assert not errors
