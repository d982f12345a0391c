"""The front page and the ways in, as a visitor of the small site uses them in Chromium."""

import html
import re
import shlex
from pathlib import Path

import pytest
import transformers
import yaml

import erasebench
from manual import examples
from site_text import page_in_site
from toys import ROOT

# JavaScript that returns the text of whatever sticks out of the window.
OUTSIDE = """() => [...document.querySelectorAll("main :is(label, li, td, th, pre, p, h3)")]
  .filter((element) => element.getBoundingClientRect().right > innerWidth)
  .map((element) => element.textContent)"""


def checked(page):
    """Return the chosen job, kind of data and limit."""
    return page.locator(".questions :checked").evaluate_all("all => all.map((one) => one.value)")


def arguments_of(command):
    """Return the arguments of a page's command, for the file people.csv."""
    program, *arguments = shlex.split(command)
    assert program == "erasebench"
    ours = {"my.csv": "people.csv", "COLUMN": "gender"}
    return [ours.get(argument, argument) for argument in arguments]


def test_the_keyboard_alone_chooses_an_answer_whose_address_can_be_shared(page, small_site):
    page.goto(small_site.address("index.html"))
    assert checked(page) == ["small", "any", "any"]
    assert "drop" not in page.locator(".picks:visible h4 a").all_inner_texts()

    page.locator("[name=job]").focus()
    for key in ("Tab", "ArrowLeft", "Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)

    assert page.url.endswith("#job=small&data=words&leakage=0.3")
    answer = page.locator(".answer:visible").inner_text()
    assert "within a leakage of 0.3" in page.inner_text("#announcement")
    assert "rests on nouns, verbs" in answer
    assert page.locator(".about-budget b:visible").inner_text() == "0.3"

    address = page.url
    page.goto("about:blank")
    page.goto(address)
    assert checked(page) == ["small", "words", "0.3"]
    page.get_by_role("link", name="Install it").click()
    assert page.locator(".answer:visible").inner_text() == answer

    page.goto(small_site.address("index.html") + '#job=none&data="]&leakage=0.5')
    assert checked(page) == ["small", "any", "0.5"]
    page.goto(small_site.address("index.html") + "#leakage=0.05")
    assert "no answer for leakage=0.05" in page.locator("#unmet:visible").inner_text()

    page.get_by_label("Images").check()
    assert page.locator("#unmet").is_hidden()
    page.go_back()
    page.locator("#unmet:visible").wait_for()


def test_a_card_has_the_stored_figures_and_a_working_command(page, small_site, cli, table, fast):
    page.goto(small_site.address("index.html") + "#data=images")
    card = page.locator(".picks:visible > li").first
    name = card.locator("h4 a").inner_text()

    frame = erasebench.leaderboard(small_site.home / "erasebench-out", layout="details")
    stored = frame[frame.dataset == "photos"].set_index("eraser")
    shown = [field.split()[0] for field in card.locator("tbody td").all_inner_texts()]
    formats = {"score": ".2f", "leakage": ".2f", "retention": ".2f", "task-accuracy": ".1%"}
    assert shown == [
        format(stored.loc[eraser, metric], number_format)
        for metric, number_format in formats.items()
        for eraser in ("original", name)
    ]

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    card.get_by_role("button", name="Copy").click()
    command = page.evaluate("navigator.clipboard.readText()")
    cli(*arguments_of(command), fast)
    assert erasebench.load("my.safetensors").name == name

    card.locator("h4 a").click()
    assert page.locator("pre:visible").first.text_content() == command


def test_every_choice_shows_one_answer_and_one_figure_that_fit_a_phone(page, small_site):
    page.set_viewport_size({"width": 320, "height": 800})
    page.goto(small_site.address("index.html"))
    for kind in page.locator("[name=data]").all():
        for limit in page.locator("[name=leakage]").all():
            kind.evaluate("(input) => input.click()")
            limit.evaluate("(input) => input.click()")
            assert page.locator(".answer:visible").count() == 1
            assert page.locator(".plot:visible").count() == 1
            assert page.evaluate(OUTSIDE) == []


def test_every_answer_can_be_read_without_scripts(browser, small_site):
    page = browser.new_page(java_script_enabled=False)
    page.goto(small_site.address("index.html"))

    assert not page.locator(".questions").is_visible()
    assert page.locator(".answer:visible").count() == 4
    page.locator("summary", has_text="Images").click()
    assert "one dataset alone, photos" in page.locator(".answer:visible").last.inner_text()
    page.close()


def test_the_steps_to_add_an_eraser_are_those_that_the_manual_tests(small_site):
    text = page_in_site("add.html", small_site.folder)
    script = examples("docs/rank-your-eraser.md")
    lines = "".join(example.text for section in script.values() for example in section)
    in_manual = [shlex.split(line) for line in lines.replace("\\\n", "").splitlines()]

    commands = re.findall(r"erasebench (?:new-plugin|check|run|submit) \S*/?.*?(?= Copy)", text)

    assert len(commands) == 4
    assert [command for command in commands if shlex.split(command) not in in_manual] == []


def test_the_citation_has_the_facts_of_the_citation_file(small_site):
    facts = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    text = page_in_site("cite.html", small_site.folder)
    assert "title = {{" + facts["title"] + "}}" in text
    assert "author = {{" + facts["authors"][0]["name"] + "}}" in text


@pytest.mark.slow
def test_each_sort_of_fit_command_on_the_published_front_page_saves_an_eraser(cli, table):
    """Each limit becomes 0.5, since so few rows cannot tell whether a lower one is met."""
    text = page_in_site("index.html", ROOT / "leaderboards/site")
    commands = re.findall(r"erasebench fit --data .*?--out \S+", text)
    by_flags = {tuple(re.findall(r"--\S+", command)): command for command in reversed(commands)}
    assert len(by_flags) > 4

    for command in by_flags.values():
        labels = {"COLUMN": table.gender}
        if "COLUMN2" in command or "continuous" in command:
            labels = {"COLUMN": table.x0 + table.x3 / 10}
        if "COLUMN2" in command:
            labels["COLUMN2"] = table.x1 + table.x4 / 10
        if "TASK" in command:
            labels["TASK"] = table.x2 > 0
        table.drop(columns=["id", "gender"]).assign(**labels).to_csv("my.csv", index=False)
        cli(*shlex.split(re.sub(r"leakage \S+", "leakage 0.5", command))[1:])
        Path("my.safetensors").unlink()


def test_each_call_of_scrub_on_the_published_front_page_edits_a_model(text_model):
    page = html.unescape((ROOT / "leaderboards/site/index.html").read_text("utf-8"))
    calls = set(re.findall(r"erasebench\.scrub\(.*?\)", page))
    config = transformers.AutoConfig.from_pretrained(text_model, num_hidden_layers=2)
    model = transformers.AutoModel.from_config(config).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(text_model)
    texts = [" ".join(str(number)) for number in range(100, 300, 3)]
    labels = ["low" if text.startswith("1") else "high" for text in texts]
    names = {"model": model, "tokenizer": tokenizer, "texts": texts, "labels": labels}
    inputs = tokenizer(texts[:1], return_tensors="pt")
    untouched = model(**inputs).last_hidden_state

    assert calls
    for call in calls:
        with eval(call, {"erasebench": erasebench, **names}):
            assert not model(**inputs).last_hidden_state.allclose(untouched), call
