"""`TensorProto`s to arrays and back, as TF Serving reads and writes them."""

import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from fancycle.serving.guard import MAX_MESSAGE_BYTES, invalid

MAX_VALUES = 4_000_000

_FIELDS: dict[int, tuple[str, np.dtype]] = {
    tf.float32.as_datatype_enum: ("float_val", np.dtype(np.float32)),
    tf.int64.as_datatype_enum: ("int64_val", np.dtype(np.int64)),
    tf.string.as_datatype_enum: ("string_val", np.dtype(object)),
}
_TYPES = {dtype: (number, field) for number, (field, dtype) in _FIELDS.items()}


def shape_of(name: str, tensor: TensorProto) -> tuple[int, ...]:
    shape = tuple(dimension.size for dimension in tensor.tensor_shape.dim)
    if tensor.tensor_shape.unknown_rank or len(shape) > 8 or min(shape, default=0) < 0:
        raise invalid(f"The shape of {name} is not usable.")
    if max(math.prod(shape), *shape, 0) > MAX_VALUES:
        raise invalid(f"{name} has the shape {shape}, past the limit of {MAX_VALUES:,} values.")
    return shape


def to_array(name: str, tensor: TensorProto) -> np.ndarray:
    shape = shape_of(name, tensor)
    size, content = math.prod(shape), tensor.tensor_content
    # TensorFlow's own parser costs more than a small model does, so it gets only the odd cases.
    if tensor.dtype in _FIELDS:
        field, dtype = _FIELDS[tensor.dtype]
        if not content and len(values := getattr(tensor, field)) == size:
            return np.array(values[:], dtype).reshape(shape)
        if not dtype.hasobject and len(content) == size * dtype.itemsize:
            return np.frombuffer(content, dtype).reshape(shape)
    if tensor.string_val and len(tensor.string_val[-1]) * size > MAX_MESSAGE_BYTES:
        raise invalid(f"{name} would be past the limit of a message once it is padded.")
    try:
        return np.asarray(tf.io.parse_tensor(tensor.SerializeToString(), tensor.dtype))
    except tf.errors.OpError:
        raise invalid(f"The tensor {name} cannot be parsed.") from None


def fill(tensors: Mapping[str, TensorProto], arrays: Mapping[str, np.ndarray]) -> None:
    """Put `arrays` into a message's map of tensors, in typed fields."""
    for name, array in arrays.items():
        tensor = tensors[name]
        tensor.dtype, field = _TYPES[array.dtype]
        for size in array.shape:
            tensor.tensor_shape.dim.add(size=size)
        values = array.ravel().tolist()
        getattr(tensor, field).extend(map(str.encode, values) if array.dtype.hasobject else values)
