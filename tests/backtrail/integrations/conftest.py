import pytest
from transformers import AutoTokenizer

from tests.support.tiny import save_tiny


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return str(save_tiny(tmp_path_factory.mktemp("actor"), "llama"))


@pytest.fixture(scope="session")
def tokenizer(checkpoint):
    return AutoTokenizer.from_pretrained(checkpoint)


@pytest.fixture(autouse=True)
def teacher(teacher_url, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_TEACHER_URL", teacher_url)
