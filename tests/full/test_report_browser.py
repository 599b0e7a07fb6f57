"""The report in Chromium."""

import re
import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.operators import call, tensor, write_operators
from support.report import HOSTILE, ONE_STEP, write_job, write_late_rank
from support.timeline import write_ranges, write_timeline
from support.tool import JOB, ROOT

DRAWN = """new Promise(done =>
    requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def show(browser, tool):
    """Opens a report. Any console message, error, dialog or request fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True)
    trouble = []

    def open_report(*arguments, theme="light"):
        path = tool.folder / "report.html"
        tool.run("report", *arguments, "-o", path)
        page = context.new_page()
        page.emulate_media(color_scheme=theme)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda to: to.url == path.as_uri() or trouble.append(to.url))
        page.goto(path.as_uri())
        page.evaluate(DRAWN)
        assert not re.search(r"\b(NaN|undefined|null|Infinity)\b", page.inner_text("main"))
        assert "NaN" not in page.inner_html("main")
        return page

    yield open_report
    context.close()
    assert not trouble


def column(page, section, name):
    return page.locator(f"#{section} td[data-column={name}]").all_inner_texts()


def sections(page):
    return page.eval_on_selector_all("section", "all => all.map(section => section.id)")


def window(page):
    command = page.inner_text("#timeline code")
    return [float(time) for time in re.search(r"--from (\S+)us --to (\S+)us", command).groups()]


def picture(page, section):
    return page.eval_on_selector(f"#{section} canvas", "canvas => canvas.toDataURL()")


def test_findings_come_first_and_sections_without_data_are_left_out(show, tool):
    page = show(JOB)
    expected = (
        "findings path whatif gpus categories steps ranks timeline flame efficiency kernels "
        "ranges tree operators copies calls collectives gaps memory"
    )
    assert sections(page) == expected.split()
    expect(page.locator("nav a").last).to_be_in_viewport(ratio=1)
    for finding in tool.rows("findings", JOB):
        expect(page.locator("#findings")).to_contain_text(finding["message"])
    (first,) = tool.rows("findings", JOB, "--top", 1)
    card = page.locator(".finding").first
    expect(card.locator(".culprit")).to_have_text(first["culprit"])
    expect(card.locator(".cost")).to_have_text(f"{first['gain_pct']:.1f}%")
    expect(page.locator("#memory .mark")).to_contain_text("Peak 8.42 GB")
    page = show(write_timeline(tool.folder / "a.json", "kernel k 1..2"))
    expected = "findings path whatif gpus categories timeline kernels"
    assert sections(page) == expected.split()
    expect(page.locator("#findings")).to_contain_text("Most of the GPU's time")


@pytest.mark.parametrize(
    ("section", "command", "columns"),
    [
        ("gpus", "summary", "span_ns busy_pct compute_ns comm_ns copy_ns idle_ns"),
        ("kernels", "kernels", "short_name count total_ns percent mean_ns max_ns"),
        ("ranges", "ranges", "name count total_ns self_ns gpu_busy_ns"),
        ("copies", "copies", "total_ns bytes bytes_per_s"),
        ("path", "path", "class per_step_ns percent"),
        ("operators", "ranges --operators", "name count total_ns gpu_busy_ns"),
        ("collectives", "ranks --collectives", "kind count total_ns bus_bytes_per_s"),
    ],
)
def test_figures_read_as_on_the_command_line(show, tool, section, command, columns):
    page = show(JOB)
    for name in columns.split():
        printed = tool.run(*command.split(), JOB, "--show", name).stdout.splitlines()[1:]
        assert printed
        assert column(page, section, name) == [line.strip() for line in printed[:12]]


def test_tables_sort_search_and_open_by_keyboard(show, tool):
    page = show(JOB)
    rows = tool.rows("kernels", JOB, "--sort", "mean_ns")
    names = [row["short_name"] for row in rows]
    heading = page.locator("#kernels").get_by_role("button", name="Mean")
    heading.press("Enter")
    assert column(page, "kernels", "short_name") == names
    heading.press("Enter")
    assert column(page, "kernels", "short_name") == names[::-1]
    page.get_by_label("Search kernels").fill("FLASH attention")
    assert column(page, "kernels", "short_name") == ["flash_fwd_kernel", "flash_bwd_kernel"]
    page.get_by_role("button", name="flash_bwd_kernel").press("Space")
    full_name = rows[names.index("flash_bwd_kernel")]["name"]
    expect(page.locator("#kernels .detail code")).to_have_text(full_name)
    page.get_by_label("Search kernels").fill("no such kernel")
    expect(page.locator("#kernels")).to_contain_text("Nothing matches")


def test_the_ledger_and_the_predictions_of_one_step(show, tool):
    page = show(write_timeline(tool.folder / "a.json", ONE_STEP))
    assert column(page, "path", "class")[:2] == ["compute", "data_loading"]
    expect(page.locator("#path")).to_contain_text("add up to 100 us, the only step")
    expect(page.locator("#path")).to_contain_text("The launch queue held a median of 0")
    assert column(page, "whatif", "meaning")[:2] == ["no data loading", "gemm twice as fast"]
    assert column(page, "whatif", "gain_pct")[:2] == ["30.0%", "23.5%"]
    assert column(page, "whatif", "predicted_ns")[:2] == ["70.0 us", "76.5 us"]
    expect(page.locator("#whatif")).to_contain_text("No gain: free communication, free copies.")
    expect(page.locator("#whatif")).to_contain_text("profilers slow the host")


def test_the_gain_of_cuda_graphs_is_a_range(show, tool):
    graphs = next(row for row in tool.rows("whatif", JOB) if row["best_gain_pct"] is not None)
    expected = f"{graphs['gain_pct']:.1f} to {graphs['best_gain_pct']:.1f}%"
    assert expected in column(show(JOB), "whatif", "gain_pct")


def test_much_unexplained_time_gives_a_warning_and_no_advice(show, tool):
    events = "range ProfilerStep#1 1..9\ncall cudaLaunchKernel 2..3 id=1\nkernel k 9000..9100 id=1"
    page = show(write_timeline(tool.folder / "a.json", events))
    expect(page.locator("#path .warning").first).to_contain_text("unexplained")
    assert "whatif" not in sections(page)


def test_the_timeline_draws_the_path_and_colours_compute_by_category(show, tool):
    other = "call cudaLaunchKernel 1041..1042 id=3\nkernel softmax 1050..1070 id=3 stream=8"
    page = show(write_timeline(tool.folder / "a.json", ONE_STEP + other))
    canvas = page.locator("#timeline canvas")
    for key in ["ArrowDown", ".", ".", ".", "."]:
        canvas.press(key)
    expect(page.locator("#timeline .status")).to_contain_text("Critical path: compute: volta_sgemm")
    # At 65 us: the foot of the path's row, and those of the last two rows, which are the streams.
    path, gemm, softmax = canvas.evaluate("""canvas => {
        const x = 150 + 0.65 * (canvas.width - 150);
        const { data } = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
        const rows = [45, canvas.height - 33, canvas.height - 5];
        return rows.map(y => `rgb(${data.slice(4 * y, 4 * y + 3).join(", ")})`);
    }""")
    swatches = page.eval_on_selector_all(
        "#timeline .legend i",
        "all => all.map(i => [getComputedStyle(i).backgroundColor, i.parentNode.textContent])",
    )
    assert [dict(swatches)[rgb] for rgb in (path, gemm, softmax)] == ["gemm", "gemm", "softmax"]


def test_the_timeline_says_which_rank_holds_the_path(show, tool):
    expect(show(write_late_rank(tool)).locator("#timeline")).to_contain_text("Rank 2 has the most")


def test_the_timeline_shows_one_run_at_a_time(show, tool):
    for day in range(2):
        for rank in range(2):
            base = 1_700_000_000_000_000_000 + day * 86_400_000_000_000
            events = f"world 2\nrank {rank}\nbase {base}{ONE_STEP}"
            write_timeline(tool.folder / "runs" / f"{day}_{rank}.json", events)
    page = show("runs")
    assert window(page) == [0, 100]
    page.get_by_label("Processes in the timeline").select_option("Run 2 · Rank 1")
    assert window(page) == [86_400_000_000, 86_400_000_100]


def test_the_ledger_and_the_predictions_fit_a_phone(show):
    page = show(JOB)
    page.set_viewport_size({"width": 390, "height": 800})
    page.evaluate(DRAWN)
    for selector in ("html", "#path .scroll", "#whatif .scroll"):
        assert page.eval_on_selector(selector, "box => box.scrollWidth <= box.clientWidth")


def test_the_tree_folds(show):
    page = show(JOB)
    assert "layer" in column(page, "tree", "name")
    page.locator("#tree").get_by_role("button", name="forward").press("Enter")
    assert "layer" not in column(page, "tree", "name")
    page.keyboard.press("Enter")
    assert "layer" in column(page, "tree", "name")


def test_the_timeline_zooms_and_pans_and_its_command_exports_the_window(show, tool):
    (tool.folder / "training").symlink_to(JOB)
    page = show("training")
    canvas = page.locator("#timeline canvas")
    (start, end), whole = window(page), picture(page, "timeline")
    canvas.press("+")
    assert window(page) == pytest.approx([end / 4, 3 * end / 4], abs=0.01)
    assert picture(page, "timeline") != whole
    canvas.press("ArrowRight")
    assert window(page) == pytest.approx([0.35 * end, 0.85 * end], abs=0.01)
    canvas.hover()
    before = window(page)
    page.mouse.down()
    page.mouse.move(900, 450)
    page.mouse.up()
    assert window(page)[0] < before[0]
    page.mouse.wheel(0, -100)
    page.evaluate(DRAWN)
    low, high = window(page)
    assert high - low < 0.4 * end
    tool.run(*shlex.split(page.inner_text("#timeline code"))[1:])
    selected = tool.rows("kernels", "training", "--from", f"{low}us", "--to", f"{high}us")
    assert tool.rows("kernels", "window.json") == selected
    page.get_by_role("button", name="Show all").click()
    assert (window(page), picture(page, "timeline")) == ([start, end], whole)
    page.get_by_label("Highlight a name").fill("nccl")
    assert picture(page, "timeline") != whole


def test_pictures_can_be_read_by_keyboard(show):
    page = show(JOB)
    # Rank 0 is on the path only from the end of step 3, and a move down keeps that time.
    for key in ["ArrowDown", "ArrowDown", "."]:
        page.locator("#timeline canvas").press(key)
    expect(page.locator("#timeline .status")).to_contain_text("ProfilerStep#4")
    page.locator("#steps .chart").press("ArrowRight")
    expect(page.locator("#steps .status")).to_contain_text("Step 0: 50.")
    for key in ["ArrowDown"] * 3 + ["Enter"]:
        page.locator("#ranks canvas").press(key)
    expect(page.locator("#ranks .status")).to_contain_text("Rank 2, step 0")
    expect(page.locator("#timeline code")).to_contain_text("--rank 2 ")


def test_the_theme_follows_the_system_until_it_is_switched(show):
    page = show(JOB, theme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    dark, drawn = page.evaluate(background), picture(page, "ranks")
    page.get_by_role("button", name="Light theme").click()
    assert page.evaluate(background) == show(JOB).evaluate(background) != dark
    assert picture(page, "ranks") != drawn


def test_hostile_names_stay_text(show, tool):
    events = f"range '{HOSTILE}' 0..9\ncall '{HOSTILE}' 1..2 id=1\nkernel '{HOSTILE}' 3..9 id=1"
    path = write_timeline(tool.folder / "<img src=x>.json", events + "\nmemory 5 2 total=5")
    page = show(path, "--base", JOB)
    page.locator("#kernels td button").click()
    page.locator("#timeline canvas").hover(position={"x": 900, "y": 63})
    expect(page.locator("#tip")).to_contain_text(HOSTILE)
    expect(page.locator("#kernels .detail code")).to_have_text(HOSTILE)
    assert column(page, "ranges", "name") == column(page, "memory", "peak_range") == [HOSTILE]
    assert page.inner_text("h1") == "<img src=x>.json" and not page.locator("img").count()


def test_a_comparison(show, tool):
    base, new = (JOB / f"synthetic_rank{rank}.json.gz" for rank in (0, 2))
    page = show(new, "--base", base)
    result = tool.json("diff", base, new)
    expect(page.locator("#comparison .lead")).to_have_text(result["headline"][0]["message"])
    assert column(page, "comparison", "short_name") == [row["short_name"] for row in result["rows"]]


def test_a_comparison_by_phase_names_the_phase_of_each_row(show, tool):
    turn = [("step[EXTEND bs=1 toks=512]", 5000, 2), *[("step[DECODE bs=8]", 100, 1)] * 4]
    for name in ("a.json", "b.json"):
        write_ranges(tool, name, turn * 2)
    page = show("b.json", "--base", "a.json")
    assert set(column(page, "comparison", "phase")) == {"prefill", "decode"}


def test_a_thousand_ranks_are_aggregated_and_say_so(show, tool):
    page = show(write_job(tool, 1024, 20, 6, slow_rank=700))
    page.get_by_label("Processes in the timeline").select_option("Rank 700")
    expect(page.locator("#timeline")).to_contain_text("aggregated")
    expect(page.locator("#timeline code")).to_contain_text("--rank 700 ")
    page.locator("#gpus").get_by_role("button", name="Busy").click()
    assert column(page, "gpus", "label")[0] == "Rank 700"


def test_samples_are_drawn(show, tool):
    rows = [f"2024/01/01 00:00:0{i}.000, {10 * i} %, {100 + i} W" for i in range(9)]
    tool.write("smi.csv", "\n".join(["timestamp, utilization.gpu [%], power.draw [W]", *rows, ""]))
    page = show("smi.csv")
    assert page.locator("#samples h3").all_inner_texts() == ["Utilisation", "Power"]
    assert column(page, "samples", "energy_j") == ["936 J"]


@pytest.mark.parametrize(
    "pattern", ["kineto/*.json*", "nsys/*.[cs][sq]*", "nvprof/db/*", "smi/d*/*1*"]
)
def test_real_profiles_draw_without_errors(show, corpus, pattern):
    paths = sorted(corpus.glob(pattern))
    assert paths
    for path in paths:
        page = show(path)
        assert sections(page), path
        page.close()


def test_energy_is_that_of_the_jobs_own_gpus(show, tool):
    recording = ROOT / "tests" / "recordings" / "version1_stand_ins"
    other, own = tool.rows("devices", recording)
    assert (other["own"], own["own"]) == (False, True)
    page = show(recording)
    energy = float(re.search(r"Energy\s+([\d.]+) J", page.inner_text(".tiles"))[1])
    assert energy == pytest.approx(own["energy_j"], rel=0.01)
    expect(page.locator("#samples table")).to_contain_text("Used by the job")


def write_layers(tool, **header):
    """A product of 2e9 FLOPs and 12 MB in 200 us, and another module that takes 100 us."""
    product = call("aten::mm", tensor(1000, 1000), tensor(1000, 1000), kernel="sgemm", us=200)
    linear = call("nn.Module: Linear_0", kernel=None, inner=[product])
    other = call("nn.Module: Other_0", kernel=None, inner=[call(HOSTILE, tensor(8))])
    return write_operators(tool.folder / "a.json", [linear, other], **header)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_dot_lies_under_its_roof_and_can_be_read(show, tool, theme):
    page = show(write_layers(tool), theme=theme)
    expect(page.locator("#efficiency")).to_contain_text("66.7% of 300 us of GPU time was counted")
    assert column(page, "efficiency", "operator") == ["aten::mm", HOSTILE]
    dot = page.locator("#efficiency circle")
    roof = page.locator("#efficiency .roof").evaluate("roof => roof.getBBox().y")
    assert float(dot.get_attribute("cy")) > roof
    dot.hover()
    expect(page.locator("#tip")).to_contain_text("10 TFLOP/s, 60.0 GB/s")
    page.get_by_label("Roofline of matrix operators").press("ArrowRight")
    expect(page.locator("#efficiency .status")).to_contain_text("51.3% of the roofline")


def test_an_unknown_gpu_has_no_roof_until_its_peaks_are_given(show, tool):
    path = write_layers(tool, gpu="Novel")
    page = show(path)
    expect(page.locator("#efficiency")).to_contain_text("give them with --peak")
    assert page.locator("#efficiency .roof").count() == 0
    page = show(path, "--peak", "fp32=20,gb_per_s=1000")
    assert page.locator("#efficiency .roof").count() == 1
    assert column(page, "efficiency", "roofline_pct")[0] == "50.0%"


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_flame_graph_zooms_by_pointer_and_keyboard(show, tool, theme):
    page = show(write_layers(tool), theme=theme)
    canvas, status = page.locator("#flame canvas"), page.locator("#flame .status")
    canvas.hover(position={"x": 1000, "y": 27})
    expect(page.locator("#tip")).to_have_text("Other\n100 us, 33.3% of GPU time")
    canvas.click(position={"x": 1000, "y": 27})
    canvas.hover(position={"x": 10, "y": 45})
    expect(page.locator("#tip")).to_contain_text(HOSTILE)
    for key in ("0", "ArrowDown", "ArrowRight", "ArrowLeft", "ArrowDown", "ArrowDown"):
        canvas.press(key)
    expect(status).to_have_text("sgemm · 200 us, 66.7% of GPU time")
