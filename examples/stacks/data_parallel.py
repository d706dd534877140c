"""One batch over several processes: torchrun --standalone --nproc-per-node 2 data_parallel.py"""

import os

import torch
from torch import distributed
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

import task
import toporeg

has_gpu = torch.cuda.is_available()
device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpu else "cpu")
distributed.init_process_group("nccl" if has_gpu else "gloo", device_id=device if has_gpu else None)

model = task.make_model().to(device)
with_features = DistributedDataParallel(toporeg.WithFeatures(model))
topo = toporeg.TopoSeparationLoss(gather=True)
sampler = toporeg.SubBatchSampler(task.training.tensors[1], sub_batches=5, sub_batch_size=4)
optimiser = torch.optim.AdamW(model.parameters(), lr=0.01)

for epoch in range(12):
    sampler.set_epoch(epoch)
    for images, labels in DataLoader(task.training, batch_sampler=sampler):
        features, logits = with_features(images.to(device))
        loss = cross_entropy(logits, labels.to(device)) + topo(features, labels, sub_batch_size=4)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
if distributed.get_rank() == 0:
    task.report(model)
distributed.destroy_process_group()
