"""A dryfire store as polars frames. It reads the files alone, and needs no binary."""

import json
import os
from pathlib import Path
from typing import Self

import polars as pl

DEFAULT_DENY_THRESHOLD = 0.6


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The manifest says which parts are in use; a glob could also find replaced ones.
        self.manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))

    @classmethod
    def from_environment(cls) -> Self:
        return cls(Path(os.environ.get("DRYFIRE_STORE", "../.dryfire")))

    def calls(self) -> pl.LazyFrame:
        return pl.scan_parquet([self.folder / "calls" / part["file"] for part in self.manifest["parts"]])

    def verdicts(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.folder / "verdicts/**/*.parquet")

    def scores(self) -> pl.LazyFrame:
        """`key`, `rule` and `score` under the current policy, without the answers that failed."""
        frames = [pl.LazyFrame(schema={"key": pl.String, "rule": pl.String, "score": pl.Float64})]
        for part in self.manifest["parts"]:
            for layer in part["layers"]:
                columns = self.manifest["score_columns"].items()
                rules = {rule: pl.col(column) for rule, column in columns if column in layer["columns"]}
                if rules:
                    wide = pl.scan_parquet(self.folder / "scores" / layer["file"])
                    named = wide.select(pl.col("key").alias(""), *(score.alias(rule) for rule, score in rules.items()))
                    frames.append(named.unpivot(index="", variable_name="rule", value_name="score").rename({"": "key"}))
        return pl.concat(frames).filter(pl.col("score").is_not_nan())

    def labels(self) -> pl.DataFrame:
        """Each reviewer's latest label for each call. A null in the journal takes a label back."""
        schema = pl.Schema(dict.fromkeys(["key", "label", "rule", "source", "reviewer"], pl.String()))
        journal = self.folder / "labels.jsonl"
        entries = pl.read_ndjson(journal, schema=schema) if journal.exists() else schema.to_frame()
        return entries.unique(["key", "source", "reviewer"], keep="last").drop_nulls("label")

    def deny_thresholds(self) -> dict[str, float]:
        rules = (rule for rule in self.manifest["current"]["policy"]["rules"] if rule["tier"] != "allow")
        return {
            rule["id"]: DEFAULT_DENY_THRESHOLD if rule["threshold"] is None else rule["threshold"] for rule in rules
        }


def plain(text: str) -> str:
    """Text from a log, fit for a chart: matplotlib reads dollar signs as mathematics."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:40]).replace("$", r"\$")
