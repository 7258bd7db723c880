from tests.otlp.spans import agent, chat, post


def test_stored_spans_are_not_shown_as_unattributed_events(empty_site):
    assert post(empty_site.http, agent(1), chat(2, 1)).json() == {}
    empty_site.look()
    empty_site.look()
    page = empty_site.page("/threats?period=24h").text
    assert "1 of 1 runs" in page
    assert "trace:" not in page
