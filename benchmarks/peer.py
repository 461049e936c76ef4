"""torchreid's data manager and trainer, on the images of one of our caches."""

from typing import Any

import numpy as np
import timm
import torch
from joblib import cpu_count

from benchmarks.measure import Setting
from reidprep.cache.reader import Cache
from reidprep.support.devices import choose_device
from reidtrain.recipes.schema import Recipe


def data_manager(
    setting: Setting, size: tuple[int, int], batch: int, transforms: list[str], workers: int | None = None
) -> Any:
    import torchreid

    with Cache(setting.cache) as cache:
        labels = {split.name: (split["paths"], split["person_ids"], split["camera_ids"]) for split in cache.splits}
    paths, people, cameras = labels["train"]
    labels["train"] = paths, np.unique(people, return_inverse=True)[1], cameras
    splits = [
        [(str(setting.market / path), int(person), int(camera)) for path, person, camera in zip(*columns, strict=True)]
        for columns in labels.values()
    ]

    class SameImages(torchreid.data.ImageDataset):
        def __init__(self, **options: Any) -> None:
            super().__init__(*splits, **options)

    torch.multiprocessing.set_start_method("fork", force=True)  # its usual start method on Linux
    torchreid.data.register_image_dataset("same", SameImages)
    return torchreid.data.ImageDataManager(
        sources="same",
        height=size[0],
        width=size[1],
        transforms=transforms,
        batch_size_train=batch,
        batch_size_test=32,
        train_sampler="RandomIdentitySampler",
        workers=min(cpu_count(), 8) if workers is None else workers,
    )


def engine(setting: Setting, recipe: Recipe) -> Any:
    """Softmax and triplet losses with AMSGrad and a cosine schedule, at `recipe`'s backbone, size, batch and length."""
    import torchreid

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True  # as its own script sets it
    batch, backbone = recipe.batches.people * recipe.batches.images, recipe.model.backbone
    data = data_manager(setting, recipe.model.size, batch, ["random_flip", "random_erase"])
    model = torchreid.models.build_model(backbone.partition(".")[0], data.num_train_pids, "triplet", pretrained=False)
    model.load_state_dict(timm.create_model(backbone, True, num_classes=0).state_dict(), strict=False)
    optimiser = torchreid.optim.build_optimizer(model.to(choose_device()), "amsgrad", lr=3e-4)
    schedule = torchreid.optim.build_lr_scheduler(optimiser, "cosine", max_epoch=recipe.epochs)
    trainer = torchreid.engine.ImageTripletEngine(data, model, optimiser, scheduler=schedule)
    trainer.epoch, trainer.max_epoch = 0, recipe.epochs
    return trainer
