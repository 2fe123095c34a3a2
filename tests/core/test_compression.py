import numpy as np
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import sampled_from
from safetensors.numpy import load, save

from citydesk.data.compression import compressed, decompressed

DTYPES = sampled_from(["bool", "uint8", "int32", "int64", "float32", "float64"])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(arrays(DTYPES, array_shapes(min_side=0, max_side=30)))
def test_an_array_comes_back_bit_for_bit_and_can_be_changed(array):
    back = decompressed(load(save(compressed({"a": array}))))["a"]
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert back.flags.writeable


def test_a_sparse_array_shrinks_and_weights_stay_plain():
    weights = np.random.default_rng(0).normal(size=10_000).astype("float32")
    stored = compressed({"weights": weights, "counts": np.eye(300)})
    assert stored.pop("weights") is weights
    assert [array.nbytes < 5000 for array in stored.values()] == [True]
