"""Train a plain timm model from a cache, in a loop of your own: python examples/own_model.py data/market_mini.h5"""

import click
import timm
import torch
from pytorch_metric_learning.losses import MultiSimilarityLoss
from torch.utils.data import DataLoader
from torchvision.transforms import v2

import reidtrain

SIZE = (128, 64)


@click.command()
@click.argument("cache")
@click.option("--backbone", default="resnet18.tv_in1k")
@click.option("--pretrained/--from-scratch", default=True)
@click.option("--epochs", default=5)
def main(cache: str, backbone: str, pretrained: bool, epochs: int) -> None:
    model = timm.create_model(backbone, pretrained=pretrained, num_classes=0)
    normalise = v2.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    optimiser, loss = torch.optim.Adam(model.parameters(), 3e-4), MultiSimilarityLoss()

    def embed(batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return model(normalise(batch["image"] / 255) * batch["mask"])  # the cached mask blanks the background

    rows = reidtrain.CacheDataset(cache, "train", SIZE, transform=v2.RandomHorizontalFlip())
    loader = DataLoader(rows, batch_sampler=reidtrain.IdentitySampler(rows.labels, people=8, images=4), num_workers=1)
    for _ in range(epochs):
        for batch in loader:
            optimiser.zero_grad()
            loss(embed(batch), batch["label"]).backward()
            optimiser.step()

    model.eval()
    query, gallery = (reidtrain.CacheDataset(cache, split, SIZE) for split in ("query", "gallery"))
    with torch.no_grad():
        vectors = [torch.cat([embed(batch) for batch in DataLoader(rows, 64)]) for rows in (query, gallery)]
    metrics = reidtrain.evaluate(*vectors, query.labels, gallery.labels, query.cameras, gallery.cameras)
    click.echo(f"mAP {metrics.mean_ap:.3f}")


if __name__ == "__main__":
    main()
