"""The loss in a plain loop, with mixed precision."""

import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

import task
import toporeg

device = "cuda" if torch.cuda.is_available() else "cpu"
model = task.make_model().to(device)  # Or any model from timm or torchvision.
with_features, topo = toporeg.WithFeatures(model), toporeg.TopoSeparationLoss()
optimiser = torch.optim.AdamW(model.parameters(), lr=0.01)

for _ in range(30):
    for images, labels in DataLoader(task.training, batch_size=25, shuffle=True):
        with torch.autocast(device, torch.bfloat16):
            features, logits = with_features(images.to(device))
            loss = cross_entropy(logits, labels.to(device)) + topo(features, labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
task.report(model)
