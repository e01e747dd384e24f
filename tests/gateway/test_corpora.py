import pytest

from backtrail.errors import ConflictError, InputError, NotFoundError

SALT = {"id": "s", "title": "Salt", "text": "Salt melts ice.", "date": "2020"}


def search(served, **fields):
    return served.http.post("/v1/search", json={"corpus": "notes", "query": "ice", **fields})


def test_a_corpus_is_added_searched_replaced_only_on_request_and_deleted(served):
    made = served.client.add_corpus("notes", [SALT, {"title": "No id"}])
    assert (made.documents, str(made.bad_records[0])) == (1, "documents:2: id: Field required")
    assert [hit["id"] for hit in search(served).json()["documents"]] == ["s"]
    assert search(served, scope={"not_after": "March 2019"}).json()["documents"] == []
    assert served.http.post("/v1/open", json={"corpus": "notes", "id": "x"}).status_code == 404

    with pytest.raises(ConflictError):
        served.client.add_corpus("notes", [SALT | {"id": "t"}])
    served.client.add_corpus("notes", [SALT | {"id": "t"}], replace=True)
    found = [search(served, **more).json()["documents"][0]["id"] for more in ({}, {"version": made.version})]
    assert found == ["t", "s"]

    served.client.delete_corpus("notes")
    assert "notes" not in [corpus.name for corpus in served.client.corpora()]
    assert (search(served).status_code, search(served, version="../names").status_code) == (422, 404)
    with pytest.raises(NotFoundError):
        served.client.corpus("notes")


@pytest.mark.parametrize(("name", "documents", "cause"), [("../x", [SALT], "name"), ("x", [{}], "no document")])
def test_a_wrong_corpus_is_refused(served, name, documents, cause):
    with pytest.raises(InputError, match=cause):
        served.client.add_corpus(name, documents)
