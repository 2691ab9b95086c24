"""One of two ranks that train a compiled module together. Arguments: the rank, and a folder."""

import os
import sys
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).parents[2] / "bench"))
import training_models  # noqa: E402

rank, folder = int(sys.argv[1]), Path(sys.argv[2])
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
torch.set_num_threads(1)
torch.manual_seed(0)
network, make_batch = training_models.mlp(batch=8, width=16)
parallel = torch.nn.parallel.DistributedDataParallel(torch.compile(network, backend="tenon"))
optimiser = torch.optim.SGD(network.parameters(), lr=0.02, momentum=0.9)
for _ in range(5):
    optimiser.zero_grad()
    parallel(*(x.chunk(2)[rank] for x in make_batch())).backward()
    optimiser.step()
torch.save(network.state_dict(), folder / f"{rank}.pt")
torch.distributed.destroy_process_group()
