"""References for the schemas that PyTorch can't run on the CPU with a sample's arguments."""

import torch
from product_stand_ins import PRODUCT_STAND_INS

aten = torch.ops.aten


def with_out(function):
    def into(*arguments, out):
        result = function(*arguments)
        return out.resize_(result.shape).copy_(result)

    return into


def on_storage(overload):
    """A sample gives a tensor for its storage."""
    return lambda self, source, *rest, **out: overload(self, source.untyped_storage(), *rest, **out)


def depthwise(self, weight, kernel_size, bias, *geometry):
    return aten.convolution(self, weight, bias, *geometry, False, [0], self.shape[1])


def max_pool2d_backward(grad_output, self, *window):
    indices = aten.max_pool2d_with_indices(self, *window)[1]
    return aten.max_pool2d_with_indices_backward(grad_output, self, *window, indices)


def observe_into(*arguments, out0, out1):
    """PyTorch's own out= form doesn't update the state, though its schema says that it does."""
    results = aten._fused_moving_avg_obs_fq_helper(*arguments)
    return tuple(
        out.resize_(x.shape).copy_(x) for out, x in zip((out0, out1), results, strict=True)
    )


# Only accelerators' backends have kernels for these.
STAND_INS = {
    "_conv_depthwise2d": depthwise,
    "conv_depthwise3d": depthwise,
    "max_pool2d_backward": max_pool2d_backward,
    "_copy_from": lambda self, dst, non_blocking: dst.copy_(self),
    "_copy_from_and_resize": lambda self, dst: dst.resize_as_(self).copy_(self),
    "_resize_output": lambda self, size, device: self.clone().resize_(size),
}
STAND_INS |= {f"{name}.out": with_out(function) for name, function in STAND_INS.items()}
STAND_INS["_fused_moving_avg_obs_fq_helper.out"] = observe_into
STAND_INS["_resize_output_"] = lambda self, size, device: self.resize_(size)
STAND_INS |= {
    f"{function}.{name}": on_storage(getattr(getattr(aten, function), name))
    for function in ("set", "set_")
    for name in getattr(aten, function).overloads()
    if name.startswith("source_Storage")
}
STAND_INS |= PRODUCT_STAND_INS
