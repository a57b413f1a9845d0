"""Makes and reads tables/network/vectors.bin: a short vector and a rarity for each stem. word.rs gives the layout."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch

MODEL = "sentence-transformers/all-mpnet-base-v2"
STEM, DIMENSIONS = 11, 84
RECORD = np.dtype([("stem", f"S{STEM}"), ("rarity", "u1"), ("vector", "i1", DIMENSIONS)])
# The model's vocabulary is in order of frequency, and this much of it is everyday English.
COMMON_WORDS = 16_000


def words_in(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]{2,19}(?![a-z])|[A-Z]?[a-z]{1,19}", text)}


def embed(words: list[str], tokenizer: Any, model: Any) -> Any:
    tokens = {word: tokenizer(word)["input_ids"] for word in words}
    vectors: dict[str, Any] = {}
    for _, group in groupby(sorted(words, key=lambda word: len(tokens[word])), lambda word: len(tokens[word])):
        alike = list(group)
        for batch in (alike[at : at + 256] for at in range(0, len(alike), 256)):
            with torch.no_grad():
                states = model(input_ids=torch.tensor([tokens[word] for word in batch])).last_hidden_state
            vectors.update(zip(batch, torch.nn.functional.normalize(states.mean(1)).numpy(), strict=True))
    return np.array([vectors[word] for word in words])


def write(file: Path, documents: list[str], tables: str, stems: Callable[[list[str]], list[str]]) -> None:
    """Words that only one document has are left out, so that training meets unknown words as use will."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()
    held = [words_in(document) for document in documents]
    counts = Counter(word for words in held for word in words)
    common = {word for word, at in tokenizer.vocab.items() if at < COMMON_WORDS and re.fullmatch("[a-z]+", word)}
    known = common | words_in(tables) | {word for word, count in counts.items() if count > 1}
    words = sorted(known, key=lambda word: (counts[word], -len(word), word))
    stem_of = {word: stem[:STEM] for word, stem in zip(words, stems(words), strict=True)}
    # A stem's commonest word stands for it.
    chosen = dict(sorted({stem: word for word, stem in stem_of.items()}.items()))
    vectors = embed(list(chosen.values()), tokenizer, model)
    used = vectors[[counts[word] > 1 for word in chosen.values()]]
    axes = np.linalg.eigh(np.cov(used.T))[1][:, -DIMENSIONS:]
    vectors = (vectors - used.mean(0)) @ axes
    frequency = Counter(stem for words in held for stem in {stem_of.get(word) for word in words})
    records = np.zeros(len(chosen), RECORD)
    records["stem"] = list(chosen)
    records["rarity"] = [255 * (1 - np.log1p(frequency[stem]) / np.log1p(len(held))) for stem in chosen]
    records["vector"] = np.round(127 * vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    file.write_bytes(records.tobytes())


class Vectors:
    """The inputs of each stem. Row 0 is for one that is not in the file."""

    def __init__(self, file: Path) -> None:
        records = np.frombuffer(file.read_bytes(), RECORD)
        self.rows = {stem.decode(): row for row, stem in enumerate(records["stem"], 1)}
        inputs = np.column_stack([records["vector"] / 32, records["rarity"] / 128 - 1])
        self.inputs = torch.tensor(np.vstack([[0] * DIMENSIONS + [1], inputs]), dtype=torch.float32)

    def row(self, stem: str) -> int:
        return self.rows.get(stem[:STEM], 0)
