"""Our losses beside pytorch-metric-learning's sampler and one of its losses."""

import torch
from pytorch_metric_learning.losses import SupConLoss
from pytorch_metric_learning.samplers import MPerClassSampler
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

import task
import toporeg

model = task.make_model()
with_features = toporeg.WithFeatures(model)
losses = [(1, toporeg.TopoSeparationLoss()), (0.1, toporeg.TopoDensityLoss()), (0.1, SupConLoss())]
sampler = MPerClassSampler(
    task.training.tensors[1], m=4, batch_size=32, length_before_new_iter=4096
)
optimiser = torch.optim.AdamW(model.parameters(), lr=0.01)

for images, labels in DataLoader(task.training, batch_size=32, sampler=sampler):
    features, logits = with_features(images)
    loss = cross_entropy(logits, labels) + sum(weight * f(features, labels) for weight, f in losses)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
task.report(model)
