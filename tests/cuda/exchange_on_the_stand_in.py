"""DLPack exchange with a hand-made library, on a driver that does work only when it is awaited.

A missing wait therefore gives a wrong value. `test_cuda_without_a_gpu.py` runs this file.
"""

import ctypes as c

import pytest
import tenon

CUDA, LEGACY, COUNT = 2, 1, 4
driver = c.CDLL("libcuda.so.1")
python = c.pythonapi
python.PyCapsule_New.restype = c.py_object
python.PyCapsule_GetPointer.restype = c.c_void_p


class Managed(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("rank", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
        ("context", c.c_void_p),
        ("deleter", c.CFUNCTYPE(None, c.c_void_p)),
    ]


def call(name, *arguments):
    words = [c.c_uint64(x) if isinstance(x, int) else x for x in arguments]
    assert getattr(driver, name)(*words) == 0, name


def made(name, *arguments):
    handle = c.c_uint64()
    call(name, c.byref(handle), *arguments)
    return handle.value


def fill(address, value, stream):
    call("cuMemsetD32Async", address, value, COUNT, stream)


def read(address, stream):
    values = (c.c_int32 * COUNT)()
    call("cuMemcpyDtoHAsync_v2", values, address, c.sizeof(values), stream)
    return list(values)


class Producer:
    """Its int32 values are still to be written, by a stream of its own."""

    def __init__(self, value, place=(CUDA, 0), address=None):
        self.stream = made("cuStreamCreate", 1)
        self.address = address or made("cuMemAlloc_v2", 8 * COUNT)
        fill(self.address + 4, value, self.stream)
        self.place, self.shape, self.frees = place, c.c_int64(COUNT), []
        self.managed = Managed(
            self.address, place, 1, (0, 32, 1, 0), c.pointer(self.shape), None, 4
        )
        self.managed.deleter = type(self.managed.deleter)(self.frees.append)

    def __dlpack_device__(self):
        return self.place

    def __dlpack__(self, stream):
        self.consumer, event = stream, made("cuEventCreate", 2)
        call("cuEventRecord", event, self.stream)
        call("cuStreamWaitEvent", stream, event, 0)
        return python.PyCapsule_New(c.byref(self.managed), b"dltensor", None)


def managed(capsule):
    return Managed.from_address(python.PyCapsule_GetPointer(c.py_object(capsule), b"dltensor"))


def on_device(value, device="cuda"):
    return tenon.call(
        "aten::_to_copy", tenon.call("aten::full", [COUNT], value, dtype="int32"), device=device
    )


def values(tensor):
    capsule = tensor.__dlpack__(dl_device=(1, 0))
    return list((c.c_int32 * COUNT).from_address(managed(capsule).data))


@pytest.fixture(autouse=True)
def context():
    call("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))


def test_an_import_follows_the_producers_work_and_keeps_its_memory():
    producer = Producer(7)
    tensor = tenon.from_dlpack(producer)
    assert (tensor.device, values(tensor), producer.frees) == ("cuda:0", [7] * COUNT, [])
    tenon.call("aten::copy_", tensor, tenon.call("aten::full", [COUNT], 8, dtype="int32"))
    del tensor
    assert len(producer.frees) == 1
    assert read(producer.address + 4, producer.stream) == [8] * COUNT


@pytest.mark.parametrize("place", [(CUDA, 2), (CUDA, -1), (10, 0)])
def test_a_device_that_no_plugin_has(place):
    with pytest.raises(BufferError, match=f"no plugin has DLPack's device {place[1]} of type"):
        tenon.from_dlpack(Producer(1, place))


@pytest.mark.parametrize(("shift", "launches"), [(0, 1), (4, 2)])
def test_an_import_that_overlaps_the_output_is_copied_first(shift, launches):
    first = Producer(1)
    second = Producer(1, address=first.address + shift)
    target, source = tenon.from_dlpack(first), tenon.from_dlpack(second)
    start, end, count = made("cuEventCreate", 0), made("cuEventCreate", 0), c.c_float()
    call("cuEventRecord", start, first.consumer)
    tenon.call("aten::add_.Tensor", target, source)
    call("cuEventRecord", end, first.consumer)
    del target, source
    call("cuEventElapsedTime_v2", c.byref(count), start, end)  # The stand-in counts the work.
    assert count.value == launches


@pytest.mark.parametrize("stream", [None, LEGACY, "own"])
def test_an_export_orders_the_consumers_stream_and_the_memorys_reuse(stream):
    stream = made("cuStreamCreate", 1) if stream == "own" else stream
    tensor = on_device(5)
    assert tensor.__dlpack_device__() == (CUDA, 0)
    capsule = tensor.__dlpack__(stream=stream)
    address, copy = managed(capsule).data, made("cuMemAlloc_v2", 4 * COUNT)
    assert read(address, stream or LEGACY) == [5] * COUNT

    call("cuMemcpyDtoDAsync_v2", copy, address, 4 * COUNT, stream or LEGACY)
    del tensor, capsule
    reuser = on_device(6)
    assert values(reuser) == [6] * COUNT
    assert read(copy, stream or LEGACY) == [5] * COUNT
    capsule = reuser.__dlpack__()
    assert managed(capsule).data == address


def test_an_export_of_a_view_on_the_second_device():
    tensor = on_device(5, "cuda:1")
    view = tenon.call("aten::slice.Tensor", tensor, 0, 1, 4, 2)
    whole, part = tensor.__dlpack__(stream=-1), view.__dlpack__(stream=-1, dl_device=(CUDA, 1))
    assert list(managed(part).device) == [CUDA, 1]
    assert managed(part).data + managed(part).byte_offset == managed(whole).data + 4
    assert (managed(part).shape[0], managed(part).strides[0]) == (2, 2)


def test_requests_that_break_the_protocol():
    with pytest.raises(ValueError, match="stream must be None, -1, 1"):
        on_device(1).__dlpack__(stream=0)
    with pytest.raises(BufferError, match="can be shared only there"):
        on_device(1).__dlpack__(dl_device=(CUDA, 1))
    with pytest.raises(BufferError, match="can't be shared"):
        on_device(1).__dlpack__(dl_device=(1, 0), copy=False)
