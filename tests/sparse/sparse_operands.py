"""The names that `sparse_calls.txt` uses. They make PyTorch's tensors, the same in every dtype."""

import math

import torch

BLOCK = (2, 3)
LAYOUTS = ("coo", "csr", "csc", "bsr", "bsc")


def parts(x):
    """A sparse tensor's indices and values, as its constructor takes them."""
    if x.layout == torch.sparse_coo:
        return x._indices(), x._values()
    if x.layout in (torch.sparse_csr, torch.sparse_bsr):
        return x.crow_indices(), x.col_indices(), x.values()
    return x.ccol_indices(), x.row_indices(), x.values()


def with_int32(x):
    *indices, values = parts(x)
    indices = [part.int() for part in indices]
    return torch.sparse_compressed_tensor(*indices, values, x.shape, layout=x.layout)


class Operands:
    def __init__(self, dtype):
        self.dtype = dtype
        self.generator = torch.Generator().manual_seed(0)

    def t(self, *shape):
        """Strided. No element is zero, and every float dtype holds each exactly."""
        steps = torch.randint(1, 9, (2, *shape), generator=self.generator)
        signs = torch.randint(2, (2, *shape), generator=self.generator) * 2 - 1
        real, imag = steps * signs
        if self.dtype.is_complex:
            return torch.complex(real / 4, imag / 4).to(self.dtype)
        return (real / 4 if self.dtype.is_floating_point else real).to(self.dtype)

    def holes(self, *shape, dense=0):
        """Strided, with zeros in about half the places, and in all of the second row."""
        places = shape[: len(shape) - dense]
        kept = torch.rand(places, generator=self.generator) < 0.6
        if len(places) > 1 and places[0] > 1:
            kept[1] = False
        return self.t(*shape).masked_fill(~kept.reshape(places + (1,) * dense), 0)

    def coo(self, *shape, dense=0):
        return self.holes(*shape, dense=dense).to_sparse(len(shape) - dense)

    def dup(self, *shape, dense=0):
        """COO, out of order, and with several entries at some places."""
        places = shape[: len(shape) - dense]
        count = math.prod(places)
        rows = [torch.randint(size, (count,), generator=self.generator) for size in places]
        indices = torch.stack(rows) if rows else torch.zeros(0, 2, dtype=torch.int64)
        if self.dtype == torch.bool:  # PyTorch may count repeated bools twice; see the guards.
            indices = indices.unique(dim=1).flip(1) if rows else indices[:, :1]
        values = self.t(indices.shape[1], *shape[len(places) :])
        return torch.sparse_coo_tensor(indices, values, shape, check_invariants=True)

    def compressed(self, layout, block, rows, columns, batch=(), dense=(), index=torch.int64):
        height, width = block or (1, 1)
        grid = torch.rand(rows // height, columns // width, generator=self.generator) < 0.6
        grid[1:2] = False
        members = [grid.roll((i, i), (0, 1)) for i in range(math.prod(batch))]
        kept = torch.stack(members).repeat_interleave(height, 1).repeat_interleave(width, 2)
        kept = kept.reshape(*batch, rows, columns, *[1] * len(dense))
        full = self.t(*batch, rows, columns, *dense).masked_fill(~kept, 0)
        result = full.to_sparse(layout=layout, blocksize=block, dense_dim=len(dense))
        return with_int32(result) if index == torch.int32 else result

    def names(self):
        def maker(layout, block=None):
            return lambda *sizes, **options: self.compressed(layout, block, *sizes, **options)

        return {
            "torch": torch,
            "aten": torch.ops.aten,
            "dtype": self.dtype,
            "t": self.t,
            "holes": self.holes,
            "coo": self.coo,
            "dup": self.dup,
            "csr": maker(torch.sparse_csr),
            "csc": maker(torch.sparse_csc),
            "bsr": maker(torch.sparse_bsr, BLOCK),
            "bsc": maker(torch.sparse_bsc, BLOCK),
            "parts": parts,
            "with_int32": with_int32,
            "none": torch.zeros_like,
            "ints": lambda values: torch.tensor(values, dtype=torch.int64),
            "i32": torch.int32,
            "f64": torch.float64,
        } | {name.upper(): getattr(torch, f"sparse_{name}") for name in LAYOUTS}
