"""The loss in a LightningModule."""

import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

import task
import toporeg


class Classifier(lightning.LightningModule):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.with_features = toporeg.WithFeatures(model)
        self.topo = toporeg.TopoSeparationLoss(gather=True)  # On one device, it changes nothing.

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        images, labels = batch
        features, logits = self.with_features(images)
        topo: Tensor = self.topo(features, labels)
        self.log("topo", topo)
        return nn.functional.cross_entropy(logits, labels) + topo

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=0.01)


model = task.make_model()
trainer = lightning.Trainer(max_epochs=30, logger=False, enable_checkpointing=False)
trainer.fit(Classifier(model), DataLoader(task.training, batch_size=25, shuffle=True))
task.report(model)
