"""Tables of tensors, one row for each window or face, and loops in which they change length."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def take[Table](table: Table, rows: Any) -> Table:
    return tf.nest.map_structure(lambda x: tf.gather(x, rows), table)


def where[Table](table: Table, wanted: tf.Tensor) -> Table:
    return take(table, tf.where(wanted)[:, 0])


def split[Table](table: Table, length: Any) -> tuple[Table, Table]:
    first, rest = (
        tf.nest.map_structure(f, table) for f in (lambda x: x[:length], lambda x: x[length:])
    )
    return first, rest


def join[Table](*tables: Table) -> Table:
    return tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *tables)


def count(table: object) -> tf.Tensor:
    # Not tf.size, which the graph optimizer takes for 0 if a loop started with an empty table.
    return tf.shape(tf.nest.flatten(table)[0])[0]


def has_rows(table: object) -> tf.Tensor:
    return count(table) > 0


def repeat(step: Callable, condition: Callable, *state: Any) -> Any:
    """`tf.while_loop`, one step at a time, on tensors whose first axis may change."""
    state = tf.nest.map_structure(tf.convert_to_tensor, state)
    shapes = tf.nest.map_structure(
        lambda x: tf.TensorShape([None, *x.shape[1:]] if x.shape.rank else []), state
    )
    return tf.while_loop(condition, step, state, shapes, parallel_iterations=1)
