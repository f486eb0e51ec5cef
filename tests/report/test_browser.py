"""Reports and exports in a real browser."""

import contextlib
import shutil

import pytest

from checker import check, prove, simulate, to_html, to_mermaid, to_svg, verify
from tests.live.helpers import edit, explore, serving
from tests.report.examples import nasty, relay_log, sized
from tests.support import ROOT, write_spec

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MERMAID = ROOT / ".tools" / "mermaid.min.js"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")

# The labels that meet another, or stick out of their picture. Lines may share a pixel.
CROWDED = """() => [...document.querySelectorAll("svg.diagram")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].filter((text) => text.textContent);
  const boxes = texts.map((text) => text.getBoundingClientRect());
  const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right
    && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
  const isOut = (a) => a.left < frame.left || a.right > frame.right || a.bottom > frame.bottom;
  return texts.filter((_, at) => isOut(boxes[at]) || boxes.some((b) => meet(boxes[at], b)))
    .map((text) => text.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a file. Afterwards, it must have logged nothing and asked for nothing else."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True)
    page, trouble, files = context.new_page(), [], set()
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: (trouble.append("a dialog"), dialog.dismiss()))
    page.on("request", lambda request: request.url in files or trouble.append(request.url))

    def open_text(text, suffix="html"):
        path = tmp_path / f"{len(files)}.{suffix}"
        path.write_text(text, "utf-8")
        files.add(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_text
    context.close()
    assert trouble == []


def text(page, selector):
    return page.locator(selector).first.inner_text()


def press(page, key, times=1):
    for _ in range(times):
        page.keyboard.press(key)


def test_stepping_through_paxos(show):
    page = show(to_html(check("paxos", bug="ignore-reported-value")))
    assert text(page, "h1").startswith("violated paxos")
    assert "Once v is chosen" in text(page, ".meaning") and "v0 was chosen" in text(page, ".reason")
    proposal = 'Proposal(number=2, value="v1")'
    assert f"{{{proposal}}}" in text(page, ".facts:last-child")
    for number in range(1, 12):
        assert text(page, ".position") == f"Step {number} of 12"
        press(page, "ArrowRight")
    assert f"issued={{}} {{{proposal}}}" in page.locator(".state .acts .changed").all_inner_texts()
    assert text(page, ".source .bug .ran").strip() == "return self.wish"
    assert "self.highest.value if self.highest" in text(page, ".source")
    page.get_by_label("Back").first.click()
    assert text(page, ".position") == "Step 11 of 12" and proposal not in text(page, ".state")
    page.locator('[data-row="1"]').first.click()
    assert text(page, ".state .changed") == "number=0 1"
    assert text(page, ".messages .changed").endswith("to acceptor 0, acceptor 1, acceptor 2")
    press(page, "Home")
    assert text(page, ".step b") == "at the start"
    viewer = page.locator(".viewer").first
    assert viewer.locator(".arrow.in-flight.dim").count() >= 8
    assert viewer.locator(".row.dim, .arrow.received.dim").count() == 0


def test_stepping_round_a_loop(show, tmp_path):
    result = sized("liveness", 3, 10, tmp_path)
    found, page = result.counterexample, show(to_html(result))
    assert page.locator(".backdrop.loops").count() == len(found.steps) - found.loop + 1
    assert page.locator(".repeat").text_content() == "from here, the steps repeat for ever"
    press(page, "ArrowRight", len(found.steps))
    assert f"Then back to step {found.loop + 1}." in text(page, ".step")
    press(page, "ArrowRight")
    assert text(page, ".position") == f"Step {found.loop + 1} of {len(found.steps)}"


def test_faults_are_marked(show):
    page = show(to_html(check("ricart-agrawala", bug="node-crash")))
    viewer = page.locator(".sheet").first
    assert [viewer.locator(x).count() for x in ("rect.crash", ".arrow.lost .cross")] == [1, 1]
    assert viewer.locator(".lane.down").count() == 5
    assert text(page, ".state .changed") == "crashed=True"


def test_stepping_through_a_trace(show):
    logs = sorted((ROOT / "traces" / "samples" / "paxos-bad").iterdir())
    page = show(to_html(verify(logs, spec="paxos")))
    assert "but Proposal(number=8, " in text(page, ".reason")
    assert "proposer-1.jsonl:23" in text(page, ".step")
    press(page, "ArrowLeft")
    assert "proposer 1 receives Promise(number=8" in text(page, ".step b")
    assert "def on_promise" in text(page, ".source") and "seq: 21" in text(page, ".source")
    assert "number=8" in text(page, ".state .acts")
    press(page, "End")
    assert "not a cause" in text(page, ".step")


def test_a_long_log_shows_only_the_events_round_a_finding(show, tmp_path):
    page = show(to_html(relay_log(tmp_path, 9, 20_000)))
    assert 30 <= page.locator(".backdrop").count() <= 60
    assert ": enter" in text(page, ".step b") and "seen=99" in text(page, ".state .acts")
    assert "lines not shown" in page.locator(".sheet").text_content()


def test_a_pass_shows_bounds_coverage_and_witnesses(show):
    page = show(to_html(check("paxos", acceptors=2)))
    assert "retries 0" in text(page, ".opening") and "on_chosen" in text(page, "tr:has(.never)")
    press(page, "End")
    assert 'learned=None "v' in text(page, ".state")


def test_a_failed_induction_shows_before_and_after(show, tmp_path):
    spec = "@invariant\ndef small(self): return all(peer.x != 3 for peer in self.peers)"
    path = write_spec(tmp_path, step="self.require(self.x < 2)\nself.x += 2", spec=spec)
    page = show(to_html(prove(path, peers=1)))
    assert text(page, "h1").startswith("inconclusive")
    assert page.locator("[open] .facts .changed").all_inner_texts() == ["1", "3"]
    assert "self.x += 2" in text(page, ".source") and "No run need reach" in text(page, ".remark")


@pytest.mark.parametrize("kind", ["safety", "liveness", "trace"])
@pytest.mark.parametrize(("nodes", "steps"), [(3, 10), (3, 200), (9, 10), (9, 200)])
def test_no_labels_overlap(show, kind, nodes, steps, tmp_path):
    page = show(to_html(sized(kind, nodes, steps, tmp_path)))
    assert page.locator(".backdrop").count() >= steps and page.evaluate(CROWDED) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_labels_that_overlap_would_be_noticed(show, tmp_path):
    page = show(to_html(sized("safety", 3, 10, tmp_path)).replace("font: 12px", "font: 20px"))
    assert page.evaluate(CROWDED)


def test_dark_on_a_screen_and_light_in_print(show, tmp_path):
    page = show(to_html(sized("safety", 3, 10, tmp_path)))
    paper = "getComputedStyle(document.body).backgroundColor"
    white = page.evaluate(paper)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) != white and page.locator(".panel").is_visible()
    page.locator("summary").first.click()
    page.pdf()
    assert page.locator(".sheet").is_visible()
    page.emulate_media(media="print")
    assert page.evaluate(paper) == white and not page.locator(".panel").is_visible()


@pytest.mark.parametrize("kind", ["check", "verify"])
def test_text_stays_text(show, kind, tmp_path):
    result = nasty(kind, tmp_path)
    page = show(to_html(result))
    for key in "Home", "ArrowRight", "ArrowRight", "End":
        press(page, key)
        assert page.locator("img, script:not([type])").count() == 1
        assert page.locator("b").count() == page.locator(".viewer").count()
    assert "</script><img src=x onerror=alert(1)>" in text(page, ".reason")
    assert "</script><img" in text(page, ".state") and page.evaluate(CROWDED) == []
    page = show(to_svg(result), "svg")
    assert page.locator("img, script, parsererror").count() == 0 and page.evaluate(CROWDED) == []


@pytest.mark.skipif(not MERMAID.exists(), reason="needs Mermaid, which .ci/run fetches")
def test_mermaid_draws_the_exports(show, tmp_path):
    page = show("<!doctype html><link rel=icon href=data:,><div id=out></div>")
    page.add_script_tag(path=MERMAID)
    draw = """async (source) => {
      await mermaid.parse(source);
      out.innerHTML = (await mermaid.render("picture", source)).svg;
      return [...out.querySelectorAll("text")].map((text) => text.textContent).join("\\n");
    }"""
    expected = [
        (check("paxos", bug="ignore-reported-value"), "9. Accept(proposal=Proposal(number=1, "),
        (check("token-ring", bug="token-loss"), "3. Token(), lost"),
        (check("paxos", bug="forget-on-crash"), "7. recover"),
        (sized("liveness", 9, 1_200, tmp_path), "for ever"),
        (
            nasty("check", tmp_path),
            '1. Say(text="</script><img src=x onerror=alert(1)> <!-- ]]> &amp;',
        ),
        (nasty("verify", tmp_path), "\\N {{7*7}} %%{init: {}}%% #35; $$x$$"),
    ]
    for result, words in expected:
        assert words in page.evaluate(draw, to_mermaid(result))
    assert page.locator("img").count() == 0
    with pytest.raises(playwright.Error, match="at line 2"):
        page.evaluate(draw, "sequenceDiagram\n a->>b: x; y z")


@pytest.mark.parametrize("sweep", [{}, {"nodes": range(2, 40), "k": [1, 2]}])
def test_the_labels_of_a_plot_keep_apart(show, sweep):
    page = show(to_html(simulate("rumor", sweep=sweep, runs=2 if sweep else 30)))
    assert page.locator(".plot").count() == 3 and "residue" in text(page, ".plot figcaption")
    assert page.evaluate(CROWDED.replace("svg.diagram", ".plot > svg")) == []


@contextlib.contextmanager
def live(browser, session):
    """Opens a session's page. It must log nothing, and ask nothing of another server."""
    with serving(session) as server, browser.new_context() as context:
        page, trouble, own = context.new_page(), [], server.url.partition("?")[0]
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(own) or trouble.append(sent.url))
        page.goto(server.url)
        settle(page)
        yield page
        assert trouble == []
        assert context.new_page().goto(own).status == 403


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def pick(page, group, words):
    page.locator(f'.group[data-name="{group}"] .choice', has_text=words).first.click()
    settle(page)


def test_driving_paxos_by_hand(browser, tmp_path):
    with live(browser, explore("paxos", crashes=1)) as page:
        pick(page, "proposer 0", "prepare")
        for request, receiver in ("Prepare", "proposer 0"), ("Accept", "learner 0"):
            for acceptor in "acceptor 0", "acceptor 1":
                pick(page, acceptor, f"receives {request}")
                pick(page, receiver, f"from {acceptor}")
        assert 'learned=None "v0"' in text(page, ".state")
        assert text(page, "[data-name=all_learn] .holds") == "reached"
        press(page, "ArrowLeft", 2)
        settle(page)
        assert text(page, ".position") == "Step 7 of 9" and page.locator(".row.later").count() == 2
        assert "not reached" in text(page, "[data-name=all_learn]")
        page.fill("#filter", "crash acceptor 1")
        press(page, "Home")  # which belongs to the filter now
        settle(page)
        pick(page, "Faults", "acceptor 1 crashes")
        assert text(page, ".position") == "Step 8 of 8" and "crashed=True" in text(page, ".state")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(saved := tmp_path / download.value.suggested_filename)
        result = verify(saved)
        assert result and result.spec == "paxos" and '"crash"' in saved.read_text()
        page.click("button[data-name=all_learn]")
        settle(page)
        assert text(page, "#notices").startswith("all_learn is reached at step 10.")
        page.select_option("#branches select", "1")
        settle(page)
        assert text(page, ".position") == "Step 9 of 9"
        page.set_input_files("#files", saved)
        settle(page)
        assert text(page, ".step b") == "acceptor 1 crashes"


def test_a_live_page_follows_its_file_and_text_stays_text(browser, tmp_path):
    markup = "</script><img src=x onerror=alert(1)>"
    spec = f"@invariant\ndef plain(self): return not self.peers[0].x or because({markup!r})"
    path = write_spec(tmp_path, step=f"self.x = {markup!r}", spec=spec)
    with live(browser, explore(path)) as page:
        pick(page, "peer 0", "go")
        edit(path, "class Ping(Message):", f"class Ping({markup}):")
        assert "SyntaxError" in text(page, "#notices .violated")
        for part in "#notices", "#steps", "#properties", ".state", ".source":
            assert markup in text(page, part)
        assert page.locator("img").count() == 0
