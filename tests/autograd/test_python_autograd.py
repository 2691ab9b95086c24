import numpy as np
import pytest
import tenon


def leaf(*values):
    tensor = tenon.from_dlpack(np.array(values, dtype=np.float64))
    tensor.requires_grad = True
    return tensor


def values_of(tensor):
    return np.from_dlpack(tensor).tolist()


def square(x):
    return tenon.call("aten::mul.Tensor", x, x)


def test_backward_fills_grad():
    x = leaf(1, 2)
    assert x.grad is None
    tenon.call("aten::sum", square(x)).backward()
    assert values_of(x.grad) == [2, 4]
    x.grad = None
    assert x.grad is None


def test_no_grad_ends_after_an_error():
    with pytest.raises(KeyError), tenon.no_grad():
        assert not square(leaf(1)).requires_grad
        raise KeyError
    assert tenon.is_grad_enabled()


class Square(tenon.Function):
    @staticmethod
    def forward(x):
        return square(x), x

    @staticmethod
    def backward(grads, saved):
        return tenon.call("aten::mul.Tensor", grads[0], tenon.call("aten::mul.Scalar", saved[0], 2))


def test_function_has_two_orders():
    x = leaf(3)
    (first,) = tenon.grad(Square.apply(x), x, create_graph=True)
    assert values_of(first) == [6]
    assert values_of(tenon.grad(first, x)[0]) == [2]


def test_error_in_a_function_reaches_the_caller():
    class Broken(Square):
        @staticmethod
        def backward(grads, saved):
            raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine"):
        Broken.apply(leaf(3)).backward()
