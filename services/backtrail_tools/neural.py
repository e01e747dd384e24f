"""The encoder and the reranker, each loaded once in a process."""

import re
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers.utils import logging

from backtrail.errors import InputError
from backtrail.records.document import Document
from backtrail.records.tools import SearchSettings

Vectors = NDArray[np.float32]
_E5 = re.compile(r"\be5-(?:small|base|large)(?!-instruct)", re.IGNORECASE)
_MOST_QUERY_CHARACTERS = 1000
"""A longer query would leave a reranker no room for the passage."""


def _loaded(kind: Callable[..., Any], name: str) -> Any:
    logging.disable_progress_bar()
    try:
        model = kind(name)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the model {name!r}: {str(error).splitlines()[0]}") from error
    return model.half() if torch.cuda.is_available() else model


def _text(passage: Document) -> str:
    return f"{passage.title}\n{passage.text}".strip()


class Encoder:
    def __init__(self, name: str) -> None:
        self._model = _loaded(SentenceTransformer, name)
        self._lock = threading.Lock()
        # E5 was trained with these prefixes, and its files do not say so. Other models' files name their own.
        self._prompts = ("query: ", "passage: ") if _E5.search(name) else (None, None)

    def queries(self, texts: Sequence[str]) -> Vectors:
        return self._encoded(self._model.encode_query, [t[:_MOST_QUERY_CHARACTERS] for t in texts], self._prompts[0])

    def passages(self, passages: Sequence[Document]) -> Vectors:
        return self._encoded(self._model.encode_document, list(map(_text, passages)), self._prompts[1])

    def _encoded(self, encode: Callable[..., Any], texts: list[str], prompt: str | None) -> Vectors:
        with self._lock:
            size = 128 if torch.cuda.is_available() else 16
            found = encode(texts, prompt=prompt, batch_size=size, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(found, dtype=np.float32)


class Reranker:
    def __init__(self, name: str) -> None:
        self._model = _loaded(CrossEncoder, name)
        self._lock = threading.Lock()

    def scores(self, pairs: Sequence[tuple[str, Document]]) -> list[float]:
        texts = [(query[:_MOST_QUERY_CHARACTERS], _text(passage)) for query, passage in pairs]
        with self._lock:
            size = 128 if torch.cuda.is_available() else 8
            return list(map(float, self._model.predict(texts, batch_size=size, show_progress_bar=False)))


encoder = cache(Encoder)
reranker = cache(Reranker)


def load_all(search: SearchSettings) -> None:
    if search.mode != "bm25":
        encoder(search.encoder)
    if search.rerank:
        reranker(search.reranker)
