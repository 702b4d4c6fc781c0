"""A batch as a network sees it: columns by name, and the embedded fields that all share."""

from collections.abc import Mapping
from functools import cached_property

from keras import ops

from fancycle.features.layout import Layout
from fancycle.models.layers.dense import Tensor


class Inputs:
    """B requests, each with L clicks and N candidates. Only columns that are read get loaded."""

    def __init__(
        self, batch: Mapping[str, Tensor], tables: Mapping[str, Tensor], layout: Layout
    ) -> None:
        self.layout = layout
        self.read: set[str] = set()
        self._batch, self._tables = batch, tables
        self._embedded: dict[str, Tensor] = {}

    def __getitem__(self, column: str) -> Tensor:
        self.read.add(column)
        return self._batch[column]

    def embedded(self, column: str) -> Tensor:
        """The embedding of a column of ids, or those of a column of buckets side by side."""
        if column not in self._embedded:
            name, rows = self.layout.tables[column], self[column]
            vectors = ops.take(self._tables[name], rows, axis=0)
            if name == "buckets":
                width = rows.shape[-1] * vectors.shape[-1]
                vectors = ops.reshape(vectors, (*ops.shape(rows)[:-1], width))
            self._embedded[column] = vectors
        return self._embedded[column]

    def _joined(self, *columns: str) -> Tensor:
        return ops.concatenate([self.embedded(column) for column in columns], -1)

    @cached_property
    def user(self) -> Tensor:
        """`[B, x]`: the user's id, attributes and activeness."""
        return self._joined("user", *self.layout.text_attributes("user"), "user_buckets")

    @cached_property
    def context(self) -> Tensor:
        """`[B, x]`: hour, weekday and the context attributes."""
        return self._joined(*self.layout.text_attributes("context"), "context_buckets")

    @cached_property
    def target(self) -> Tensor:
        """`[B, N, d]`: each candidate's item and category, in the same space as `clicks`."""
        return self._joined("item", "category")

    @cached_property
    def details(self) -> Tensor:
        """`[B, N, x]`: each candidate's attributes, and its item's and category's statistics."""
        return self._joined(
            *self.layout.text_attributes("item"), "item_buckets", "category_buckets"
        )

    @cached_property
    def item(self) -> Tensor:
        """`[B, N, x]`: `target` and `details`."""
        return ops.concatenate([self.target, self.details], -1)

    @cached_property
    def category(self) -> Tensor:
        """`[B, N, x]`: each candidate's category and its statistics."""
        return self._joined("category", "category_buckets")

    @cached_property
    def clicks(self) -> Tensor:
        """`[B, L, d]`: the clicked items and their categories, oldest first, then padding."""
        return self._joined("click_item", "click_category")

    @cached_property
    def valid(self) -> Tensor:
        """`[B, L]`: 1 for a click, 0 for padding."""
        return self["clicks_valid"]
