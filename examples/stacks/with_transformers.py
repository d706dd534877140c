"""The loss in Hugging Face's Trainer, on a small vision transformer."""

from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer, TrainingArguments, ViTConfig, ViTForImageClassification

import task
import toporeg

topo = toporeg.TopoSeparationLoss(gather=True)


class TopoTrainer(Trainer):
    def compute_loss(
        self,
        model: nn.Module,
        inputs: Any,
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Any:
        features, outputs = toporeg.WithFeatures(model)(**inputs)
        loss = outputs.loss + topo(features, inputs["labels"])
        return (loss, outputs) if return_outputs else loss


class Logits(nn.Module):
    def forward(self, outputs: Any) -> Tensor:
        logits: Tensor = outputs.logits
        return logits


torch.manual_seed(0)
sizes = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
config = ViTConfig.from_dict(
    {"image_size": 8, "patch_size": 4, "num_channels": 1, "num_labels": 10} | sizes
)
model, unflatten = ViTForImageClassification(config), nn.Unflatten(1, (1, 8, 8))
images, labels = task.training.tensors

with TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        max_steps=150,
        learning_rate=0.01,
        per_device_train_batch_size=25,
        save_strategy="no",
    )
    data = [
        {"pixel_values": x, "labels": y} for x, y in zip(unflatten(images), labels, strict=True)
    ]
    TopoTrainer(model, arguments, train_dataset=data).train()
task.report(nn.Sequential(unflatten, model, Logits()))
