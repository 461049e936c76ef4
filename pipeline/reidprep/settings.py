"""What can be said about a data set, in the config or with `reidprep prepare --set`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from reidprep.support.validation import Settings

# Raise this whenever a change to the code changes the masks, edges or boxes made from an image.
# Models store it, and `Preprocessor` must go on doing what each earlier version did.
PREPROCESSING_VERSION = 1

Side = Annotated[int, Field(ge=16, le=1024)]


class PreprocessSettings(Settings):
    """How pixels become a mask, edges and part boxes."""

    fcn: Literal["compact", "resnet50"] = "compact"
    mask_size: tuple[Side, Side] = (256, 128)
    canny_low: float = Field(0.2, gt=0)
    canny_high: float = Field(0.7, gt=0)
    canny_kernel: Literal[3, 5, 7, 9] = 3
    parts: int = Field(8, ge=1, le=64)

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.canny_low > self.canny_high:
            raise ValueError("canny_low must not be above canny_high")
        return self


class PinnedSettings(PreprocessSettings):
    """The parameters, pinned to one version of the code and one set of weights. Caches and models store it."""

    version: int
    fcn_sha256: str

    @classmethod
    def stored_in(cls, provenance: dict[str, Any], file: object) -> Self:
        """A file's settings. One that it is too old to have gets its default, which must do what was done before."""
        return cls.checked(provenance["preprocessing"], f"{file} needs a newer release of reidtrain")


class DataSet(PreprocessSettings):
    """A source, how to read and split it, and how to preprocess it."""

    source: Path
    folder: str = ""  # the part of the source to read, if it holds several data sets
    pattern: str | None = None  # where the labels are in each path
    where_to_get: str = ""  # shown when the source is missing
    subset: Literal["mini", "validation"] | None = None
    test_share: float = Field(0.3, gt=0, le=1)  # of the people, when the source has no split
    seed: int = 0
    skip_unreadable: bool = False
    storage_size: tuple[Side, Side] | None = None  # chosen from the images if not given
    fcn_weights: Path | None = None
    shard_size: int = Field(512, ge=1, le=8192)

    def preprocessing(self, fcn_sha256: str) -> PinnedSettings:
        """The settings that decide masks, edges and boxes, pinned to this code and these weights."""
        parameters = self.model_dump(include=set(PreprocessSettings.model_fields))
        return PinnedSettings(**parameters, version=PREPROCESSING_VERSION, fcn_sha256=fcn_sha256)
