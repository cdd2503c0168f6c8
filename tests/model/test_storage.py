"""Model files: those of earlier releases open, and damaged ones are refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import punn

FOLDER = Path(__file__).parents[1] / "models"
FILES = sorted(FOLDER.glob("*.json"))
EXPECTED = pd.read_csv(FOLDER / "predictions.csv")


def assert_holds(new, old):
    """A later format may add keys."""
    if isinstance(old, dict | list):
        assert isinstance(old, dict) or len(new) == len(old)
        for key in old if isinstance(old, dict) else range(len(old)):
            assert_holds(new[key], old[key])
    else:
        assert new == old


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_released_files_open_whole(path, tmp_path):
    model = punn.load(path)
    got = model.predict_proba(EXPECTED)[:, 1] if model.model_.classes else model.predict(EXPECTED)
    np.testing.assert_allclose(got, EXPECTED[path.stem], rtol=1e-9)
    punn.save(model, tmp_path / "again.json")
    assert_holds(*(json.loads(file.read_bytes())["model"] for file in (tmp_path / "again.json", path)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FILES[0].read_bytes()[:300], "truncated"),
        (b"", "not a punn model"),
        (b'{"name": "other"}', "not a punn model"),
        (b"\x80\x04pickle", "not a punn model"),
        (b'{"format": "punn-model", "version": 4}', "version 4.*Upgrade"),
        (b'{"format": "punn-model", "version": 1, "model": ' + b"[" * 100_000, "not a punn model"),
    ],
    ids=range(6),
)
def test_foreign_files_are_refused(tmp_path, content, message):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(punn.InputError, match=message):
        punn.load(tmp_path / "model.json")


@settings(max_examples=600)
@given(
    st.sampled_from(FILES),
    st.randoms(use_true_random=False),
    st.sampled_from([None, -1, 0, 1e308, "x", "pow", [], [[]], {}, True]),
)
def test_a_changed_file_is_refused_or_works(tmp_path_factory, path, random, junk):
    content = node = json.loads(path.read_bytes())
    node = node["model"]
    while True:
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and random.random() < 0.85):
            break
        node = node[key]
    node[key] = junk
    changed = tmp_path_factory.getbasetemp() / "changed.json"
    changed.write_text(json.dumps(content))
    try:
        model = punn.load(changed)
        assert (
            model.summary()
            and model.export("c")
            and model.export("excel")
            and len(model.predict(EXPECTED)) == len(EXPECTED)
        )
    except punn.InputError as error:
        assert len(str(error)) > 20


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.json").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        punn.save(punn.load(FILES[0]), tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
