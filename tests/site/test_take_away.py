"""Every table of the site can be taken away."""


def test_a_datasets_table_has_a_sheet(small_site):
    sheet = (small_site.folder / "downloads/datasets/nouns.csv").read_text("utf-8")
    assert sheet.startswith("Method,Rank")
