from agents_devtools_collector.pipeline.failed_results import FailedResults
from agents_devtools_collector.store.survey import SHORT, surveyed
from agents_devtools_protocol.values import envelope


def batch(*payloads):
    return [envelope("span:end", None, None, payload, 1.8e12) for payload in payloads]


def test_it_names_the_events_that_have_a_word_or_are_too_long_to_search():
    events = batch({"role": "tool"}, {}, {"text": "a" * SHORT}, {"role": 1}, {"a": {"frames": []}})
    survey = surveyed(events)
    assert survey.may_hold('role"', 'tool"') == [events[0], events[2], events[3]]
    assert survey.may_hold('frames"') == [events[2], events[4]]


def test_a_batch_is_surveyed_again_only_after_a_change():
    fine, failed = (
        surveyed(batch({"spanId": "a", "kind": "tool", "output": output}))
        for output in ("done", {"error": "no such file"})
    )
    assert surveyed(FailedResults().apply(fine)) is fine
    assert surveyed(FailedResults().apply(failed)) is not failed
