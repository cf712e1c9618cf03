from agents_devtools_collector.base import ports


def test_the_page_of_a_second_collector_leaves_the_default_ports_free(monkeypatch):
    with ports.bind_ui("127.0.0.1", 0) as first:
        busy = first.getsockname()[1]
        monkeypatch.setattr(ports, "DEFAULT_PORT", busy + 1)
        monkeypatch.setattr(ports, "DEFAULT_TAP_PORT", busy + 2)
        with ports.bind_ui("127.0.0.1", busy) as second:
            assert second.getsockname()[1] > busy + 2
