"""Vocabulary files as tables in the graph."""

from functools import partial
from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft

from fancycle.features.transform.tensors import Column, flat, shaped_like


class Lookups:
    """Columns that share a vocabulary share its table. A SavedModel must track `tables`."""

    def __init__(self, vocabularies: Path) -> None:
        self._folder = vocabularies
        self.tables: dict[str, tf.lookup.StaticHashTable] = {}

    def rows(self, vocabulary: str, ids: Column) -> Column:
        file, look_up = str(self._folder / f"{vocabulary}.txt"), partial(self._look_up, vocabulary)
        return shaped_like(
            ids, tft.apply_vocabulary(flat(ids), file, default_value=0, lookup_fn=look_up)
        )

    def _look_up(self, vocabulary: str, ids: tf.Tensor, file: str) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.init_scope():
            if vocabulary not in self.tables:
                index = tf.lookup.TextFileIndex
                lines = tf.lookup.TextFileInitializer(
                    file, tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
                )
                self.tables[vocabulary] = tf.lookup.StaticHashTable(lines, default_value=0)
            size = self.tables[vocabulary].size()
        return self.tables[vocabulary].lookup(ids), tf.constant(size.numpy())
