"""The plots, and the report as Chromium shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import crowdfast as cf
from crowdfast._diagnostics.labels.evidence import Evidence
from crowdfast._evaluation import plots
from crowdfast._evaluation.html_report import write_report

# The report runs no scripts, so a page around it does the looking.
INSPECTOR = """<meta charset="utf-8"><iframe width="{width}" height="800" srcdoc="{page}"></iframe>
<pre id="found"></pre><script>
onload = () => {{
  const page = frames[0].document, root = page.documentElement;
  found.textContent = JSON.stringify({{
    title: page.title,
    text: page.body.innerText,
    tags: [...page.querySelectorAll("*")].map(element => element.localName),
    pictures: [...page.images].map(image => image.naturalWidth),
    brokenLinks: [...page.links].filter(link => !page.querySelector(link.hash)).length,
    overflow: root.scrollWidth - root.clientWidth,
    height: root.scrollHeight,
  }});
}};
</script>"""


@pytest.fixture
def browse(tmp_path):
    """Open a page's text in headless Chromium, and return what is there."""
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")

    def run(page, width=1000):
        around = tmp_path / "around.html"
        around.write_text(INSPECTOR.format(width=width, page=html.escape(page)), "utf-8")
        offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile", *offline]
        command = [chromium, *options, "--dump-dom", around.as_uri()]
        dom = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
        return json.loads(html.unescape(re.search('<pre id="found">(.*?)</pre>', dom, re.S)[1]))

    return run


@pytest.fixture
def report(tmp_path):
    def write(*arguments, **options):
        write_report(*arguments[:1], tmp_path / "report.html", *arguments[1:], **options)
        return (tmp_path / "report.html").read_text("utf-8")

    return write


@pytest.fixture
def text_of(report, monkeypatch):
    """Return a report's words. Drawing takes most of its time, and is left out."""
    monkeypatch.setattr("crowdfast._evaluation.page_writer._picture", lambda *_: "")
    return lambda *arguments, **options: " ".join(
        html.unescape(re.sub("<[^>]*>", "", report(*arguments, **options))).split()
    )


@pytest.fixture
def ax():
    return Figure().subplots()


def test_users_text_stays_text_in_chromium(report, browse, copied):
    odd = [
        "<script>x</script>",
        '"><marquee>',
        "$\\frac{$",
        "</table>{{7*7}}",
        "日本語",
        "a\x01b",
        "&amp;",
    ]
    classes = {0: "<blink>no", 1: "$_$ <&"}
    votes = copied.votes.assign(
        task="<video>" + copied.votes["task"].astype(str),
        worker=copied.votes["worker"].map(dict(enumerate(odd))),
        label=copied.votes["label"].map(classes),
    )
    gold = copied.truth[:200].map(classes).rename("<video>{}".format)
    page = report(cf.Cooperative().fit(votes, gold), title="</title><dialog>")
    seen = browse(page, width=400)
    assert not {"script", "marquee", "blink", "video", "dialog"} & set(seen["tags"])
    assert seen["title"] == "</title><dialog>"
    for text in [*odd[:5], "a\ufffdb", "&amp;", *classes.values(), "<video>", "3 copiers"]:
        assert text in seen["text"]
    assert len(seen["pictures"]) == 3 and min(seen["pictures"]) > 0
    assert seen["brokenLinks"] == seen["overflow"] == 0
    assert re.findall('(?:src|href)="(?!data:|#)', page) == []


def test_100_000_workers_make_a_small_page(report, browse):
    votes = cf.simulate(100_000, 100_000, 3, 5).votes
    page = report(cf.DawidSkene(tol=1e-3).fit(votes))
    seen = browse(page)
    assert len(page.encode()) < 2_000_000
    assert seen["height"] < 4000 and seen["overflow"] == 0 and min(seen["pictures"]) > 0
    assert f"lists all {votes['worker'].nunique():,}" in seen["text"]


def test_every_model_gives_advice(model, text_of, mixed):
    fitted = model().fit(mixed.votes, true_labels=mixed.truth[:100])
    text = text_of(fitted, target=0.99)
    assert f"{fitted.expected_accuracy():.1%}of labels right, measured on 100 audited" in text
    assert "Stop sending tasks to 1 spammer" in text and "Talk to 1 adversary" in text
    assert "to review first" in text and "Stop collecting" not in text


def test_a_met_target_says_stop_unless_gold_disagrees(text_of):
    crowd = cf.simulate(600, 9, 2, 9, accuracy=0.9)
    fitted = cf.aggregate(crowd.votes)
    assert "Stop collecting" in text_of(fitted, crowd.truth)
    text = text_of(fitted, crowd.truth.where(crowd.truth.index % 4 > 0, 1 - crowd.truth))
    assert "The model is too sure" in text and "contradicts these gold answers" in text
    assert "Stop collecting" not in text


@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
@pytest.mark.parametrize(
    ("words", "gold", "said"),
    [
        ("a. .b", None, "Nothing can be measured"),
        ("aa aa", None, "No task stands out"),
        ("a b a", {0: "a", 1: "c", 2: "a"}, "3 audited tasks"),
        ("aab bbb ...", {2: "a"}, "to review first"),
    ],
)
def test_tiny_crowds_get_a_page(report, panel, words, gold, said):
    page = report(cf.aggregate(panel(words), gold))
    assert said in page and not re.search(r"\bnan\b", re.sub('"data:[^"]*', "", page))


@pytest.mark.parametrize(
    "convert",
    [
        lambda ids: ids.astype("category"),
        lambda ids: ids * 0.5,
        lambda ids: pd.to_datetime(ids, unit="D"),
        lambda ids: ids.map(lambda n: (n, "x")),
        lambda ids: ids.astype(bool) if ids.name == "label" else ids.astype("Int64"),
    ],
    ids=["category", "float", "date", "tuple", "boolean"],
)
def test_ids_and_labels_may_be_of_any_type(report, convert):
    crowd = cf.simulate(200, 4, 2, 3)
    votes = pd.DataFrame({name: convert(column) for name, column in crowd.votes.items()})
    fitted = cf.DawidSkene().fit(votes, votes.drop_duplicates("task")[:30])
    assert "30 audited tasks" in report(fitted)
    assert fitted.next_votes(5)["worker"].isin(votes["worker"]).all()
    assert len(cf.cohen_kappa(votes)) == 6


def test_gold_is_hidden_from_the_fit_that_it_checks():
    crowd = cf.simulate(400, 5, accuracy=0.8)
    coin_flips = pd.Series(np.random.default_rng(7).integers(2, size=200))
    checked = Evidence(cf.aggregate(crowd.votes, coin_flips).result_, crowd.truth[200:300]).table()
    assert checked["truth"].tolist() == [*coin_flips, *crowd.truth[200:300]]
    assert checked["right"][:200].mean() < 0.65


def test_the_report_needs_a_fitted_aggregator(tmp_path, mixed):
    for wrong, message in [(mixed.votes, "not a DataFrame"), (cf.DawidSkene(), "not fitted")]:
        with pytest.raises(cf.InputError, match=message):
            write_report(wrong, tmp_path / "report.html")


def test_workers_are_drawn_best_first_with_their_intervals(mixed, ax):
    fitted = cf.aggregate(mixed.votes)
    table = fitted.worker_table().sort_values("accuracy", ascending=False)
    assert plots.plot_workers(fitted, ax) is ax
    assert [int(label.get_text()) for label in ax.get_yticklabels()] == table.index.tolist()
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    assert ends == pytest.approx(table[["accuracy_low", "accuracy_high"]][:10].to_numpy())


def test_a_heatmap_has_a_row_for_each_true_class(panel, ax):
    fitted = cf.aggregate(panel("aa ba ba ba bb"), list("aaaab"))
    plots.plot_confusion(fitted, 0, ax)
    assert ax.collections[0].get_array().tolist() == [[0.25, 0.75], [0, 1]]
    with pytest.raises(cf.InputError, match="'nobody'"):
        plots.plot_confusion(fitted, "nobody", ax)


def test_a_heatmap_of_many_classes_shows_the_most_confused(ax):
    confusion = np.eye(30)
    confusion[25, [25, 28]] = 0.6, 0.4
    crowd = cf.simulate(900, 5, 30, confusion=[confusion] * 5)
    plots.plot_confusion(cf.aggregate(crowd.votes, crowd.truth), ax=ax)
    shown = [label.get_text() for label in ax.get_xticklabels()]
    assert len(shown) == 12 and shown[-2:] == ["25", "28"]


def test_the_histogram_leaves_out_gold(mixed, ax):
    plots.plot_confidence(cf.aggregate(mixed.votes, mixed.truth[:100]), ax)
    assert sum(bar.get_height() for bar in ax.patches) == 1400


def test_a_calibrated_model_lies_near_the_diagonal(mixed, ax):
    fitted = cf.aggregate(mixed.votes)
    confidence, accuracy = plots.plot_calibration(fitted, mixed.truth, ax).lines[1].get_data()
    assert accuracy == pytest.approx(confidence, abs=0.15)
    with pytest.raises(cf.InputError, match="needs gold"):
        plots.plot_calibration(fitted, ax=ax)


def test_a_plot_makes_its_own_figure_if_given_none(mixed):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    fitted = cf.aggregate(mixed.votes)
    ax = plots.plot_accuracy_by_votes(fitted)
    assert ax.lines[0].get_ydata()[:10].tolist() == fitted.accuracy_by_votes()[:10].tolist()
    pyplot.close(ax.figure)


def test_the_page_opens_with_what_is_measured_and_never_says_stop_on_a_guess(text_of, mixed):
    fitted = cf.aggregate(mixed.votes)
    _, low, high = fitted.label_accuracy()
    text = text_of(fitted, target=0.9)
    assert low < 0.9 < fitted.expected_accuracy() and "Stop collecting" not in text
    order = (
        "Measured No audit",
        f"Only estimated from the votes {low:.0%} to {high:.0%}",
        "Audit 100",
    )
    assert sorted(order, key=text.index) == [*order] and "They are unaudited" in text


@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
def test_a_crowd_at_chance_gets_no_estimate_and_no_verdict(text_of):
    text = text_of(cf.DawidSkene().fit(cf.simulate(600, 30, 2, 3, accuracy=0.5).votes))
    assert text.index("Agreement is at chance") < text.index("1,800 votes")
    assert not re.search("of labels right|Stop|flagged|Rates", text)


def test_effective_judges_has_one_value(text_of, copied):
    for gold in None, copied.truth[:200]:
        value = cf.effective_judges(copied.votes, gold)
        assert f"{value:.1f}effectively" in text_of(cf.DawidSkene().fit(copied.votes, gold))


def test_addresses_are_links_and_texts_are_shown(report, mixed):
    task = mixed.votes["task"].astype(str)
    votes = mixed.votes.assign(task="https://example.org/?a=1&b=" + task, text="javascript:" + task)
    page = report(cf.aggregate(votes, keep="text"))
    assert 'href="https://example.org/?a=1&amp;b=' in page and "<bdi>javascript:" in page
    assert not re.search('src="(?!data:)|href="javascript', page)


def test_long_names_stay_distinct(ax):
    names = [f"{'a long shared start ' * 3}{middle}{' and a shared end' * 3}" for middle in "xyz"]
    crowd = cf.simulate(200, 5, 3)
    fitted = cf.aggregate(crowd.votes.assign(label=np.take(names, crowd.votes["label"])))
    shown = [label.get_text() for label in plots.plot_confusion(fitted, ax=ax).get_yticklabels()]
    assert [name.split("…")[1][0] for name in shown] == [*"xyz"] and max(map(len, shown)) <= 24
