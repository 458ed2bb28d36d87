"""The part of the module `acl` that needs NumPy."""

import acl
import numpy
import pytest


@pytest.mark.parametrize(
    "name", ["bool", "uint8", "int32", "int64", "float16", "float32", "complex64"]
)
def test_an_array_is_seen_through_its_address(name):
    array = numpy.arange(6).reshape(2, 3).astype(name).T
    with pytest.raises(ValueError, match="strides"):
        acl.util.numpy_to_ptr(array)
    pointer, _owner = acl.util.numpy_contiguous_to_ptr(array)
    view = acl.util.ptr_to_numpy(pointer, (3, 2), array.dtype.num)
    assert view.dtype == array.dtype
    assert (view == array).all()
