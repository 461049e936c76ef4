"""torchreid's data manager, on the images of one of our caches."""

from typing import Any

from benchmarks.measure import Setting
from reidprep.cache.reader import Cache


def data_manager(setting: Setting, size: tuple[int, int], batch: int, transforms: list[str]) -> Any:
    import numpy as np
    import torch
    import torchreid
    from joblib import cpu_count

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
        workers=min(cpu_count(), 8),
    )
