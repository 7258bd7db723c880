import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tygel.intake.framing import BrokenArray, TooManyEvents, cut_lines, cut_values, split_json, split_lines

texts = st.text(st.sampled_from('"\\[]{},\n åa'), max_size=6)
values = st.recursive(
    texts | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
)


def in_chunks(body, size):
    return [body[start : start + size] for start in range(0, len(body), size)]


@given(st.lists(values, max_size=5), st.sampled_from([None, 1]), st.integers(1, 9))
def test_an_array_is_cut_into_its_elements_wherever_the_chunks_end(elements, indent, size):
    body = json.dumps(elements, indent=indent, ensure_ascii=False).encode()
    cuts = list(cut_values(in_chunks(body, size), in_array=True))
    assert [json.loads(text) for cut in cuts for text in cut.texts] == elements
    for cut in cuts:
        for text, line in zip(cut.texts, cut.lines, strict=True):
            assert text.split(b"\n")[0] in body.split(b"\n")[line - 1]


@given(st.lists(st.dictionaries(texts, values, max_size=3), max_size=4), st.integers(1, 9))
def test_pretty_printed_objects_may_follow_each_other(objects, size):
    body = "\n".join(json.dumps(item, indent=2) for item in objects).encode()
    assert [json.loads(t) for cut in cut_values(in_chunks(body, size), in_array=False) for t in cut.texts] == objects


@given(st.lists(st.sampled_from([b"", b" \r", b"{}", b"abcdefg"])), st.integers(1, 9))
def test_lines_keep_their_numbers(lines, size):
    cuts = cut_lines(in_chunks(b"\n".join(lines), size))
    found = [pair for cut in cuts for pair in zip(cut.lines, cut.texts, strict=True)]
    assert found == [(number, text) for number, text in enumerate(lines, 1) if text.strip()]


def test_a_bad_element_does_not_take_its_neighbours_along():
    assert split_json(b'[{"a":1}, {"a":nope,}, 7,, {}]') == [b'{"a":1}', b'{"a":nope,}', b"7", b"", b"{}"]


@pytest.mark.parametrize("body", [b"[", b'[{"a":', b'[{"a":"]', b"[{}] x", b"[{}][{}]", b"[{}]]", b"[" * 100_000])
def test_an_array_that_does_not_close_once_is_broken(body):
    with pytest.raises(BrokenArray):
        split_json(body)


def test_counting_stops_at_the_limit():
    for split, body in ((split_json, b"[" + b"0," * 200_000 + b"0]"), (split_lines, b"0\n" * 200_000)):
        with pytest.raises(TooManyEvents):
            split(body)
