"""Dense, hybrid and reranked search, on the real default models."""

import shutil

import numpy as np
import pytest

from backtrail.errors import BacktrailError, InputError
from backtrail.formats.sources import entries_of
from backtrail.records.document import Scope
from backtrail.records.tools import SearchSettings
from backtrail.store import memory
from backtrail_tools import neural, vectors
from backtrail_tools.building import Recipe, index_of
from backtrail_tools.index import Index
from backtrail_tools.ranking import Way
from backtrail_tools.toolbox import Toolbox
from tests.support.pipeline import write_jsonl

ROWS = [
    {"id": "doctor", "text": "A physician treats sick people in a hospital.", "year": 2020},
    {"id": "nurse", "text": "Nurses care for patients on the wards.", "year": 2001},
    {"id": "car", "text": "An automobile has four wheels and an engine."},
    {"id": "word", "text": "The word cures rhymes with lures and endures."},
    *({"id": f"lake{n}", "text": f"Lake number {n} is cold and deep.", "year": 2020} for n in range(80)),
]
QUERY = "who cures illness"


def built(folder, **search):
    corpus = entries_of([write_jsonl(folder / "corpus.jsonl", ROWS)])
    return index_of(corpus, folder / "indexes", Recipe(search=SearchSettings(**search)))


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    return built(tmp_path_factory.mktemp("hybrid"), mode="hybrid", rerank=True)


async def best(index, count=1, **way):
    (hits,) = await Toolbox(index).ranking.hits([QUERY], Way(count, **way))
    return [hit.passage.id for hit in hits]


async def test_each_mode_ranks_by_its_own_evidence(hybrid):
    assert await best(hybrid, 3, mode="bm25", rerank=False) == ["word"]
    assert "doctor" in await best(hybrid, 2, mode="dense", rerank=False)
    assert await best(hybrid, 2, rerank=False) == ["word", "doctor"]
    (hits,) = await Toolbox(hybrid).ranking.hits([QUERY], Way(20))
    scores = neural.reranker(hybrid.manifest.search.reranker).scores([(QUERY, hit.passage) for hit in hits])
    assert [hit.score for hit in hits] == pytest.approx(sorted(scores, reverse=True), abs=1e-3)
    assert await Toolbox(hybrid).search(["", "?"], Scope(), 3) == [[], []]


def test_e5_gets_its_prefixes(hybrid):
    encoder, passage = neural.encoder(hybrid.manifest.search.encoder), hybrid.with_id("car")
    plain = encoder._model.encode([f"query: {QUERY}", f"passage: {passage.text}"], normalize_embeddings=True)
    assert np.allclose(plain, [encoder.queries([QUERY])[0], encoder.passages([passage])[0]], atol=1e-3)


@pytest.mark.parametrize("most_exact", [1000, 10], ids=["exact", "inverted lists"])
async def test_filters_come_before_the_cut(tmp_path, monkeypatch, most_exact):
    monkeypatch.setattr(vectors, "MOST_EXACT", most_exact)
    tools = Toolbox(built(tmp_path, mode="dense"))
    hidden = tuple(row["id"] for row in ROWS[4:])
    (dated,) = await tools.search(["a cold lake"], Scope(not_after="2010", hidden=("word",)), 5)
    (others,) = await tools.search(["a cold lake"], Scope(hidden=hidden), 5)
    assert ({hit.id for hit in dated}, len(others)) == ({"nurse", "car"}, 4)


def test_another_way_to_search_is_another_version_that_shares_the_files(hybrid):
    dense, plain = (built(hybrid.folder.parents[1], mode=mode) for mode in ("dense", "bm25"))
    assert len({hybrid.version, dense.version, plain.version}) == 3
    assert (dense.folder / "vectors.faiss").samefile(hybrid.folder / "vectors.faiss")
    assert not list(plain.folder.glob("vectors.*"))


async def test_what_would_not_fit_is_refused_before_it_is_loaded(hybrid, tmp_path, monkeypatch):
    assert vectors.estimate_bytes(84, 384) == pytest.approx((hybrid.folder / "vectors.faiss").stat().st_size, rel=0.01)
    monkeypatch.setattr(memory, "available_bytes", lambda: 1000)
    with pytest.raises(InputError, match="GiB of memory"):
        built(tmp_path, mode="dense")
    with pytest.raises(BacktrailError, match="GiB of memory"):
        await best(hybrid)


def test_vectors_of_other_weights_are_refused(hybrid, tmp_path):
    folder = shutil.copytree(hybrid.folder, tmp_path / "copy")
    np.save(folder / "vectors.probe.npy", np.load(folder / "vectors.probe.npy")[::-1])
    with pytest.raises(InputError, match="no longer the model"):
        Toolbox(Index.at(folder)).ranking.load()
