"""Turn images of people into one HDF5 cache of pixels, masks, edges and part boxes.

The images flow from `sources` through `shards`, where `preprocess` and `fcn` work on them, into a `cache`.
"""

from typing import TYPE_CHECKING

from reidprep.support.errors import UserError
from reidprep.support.exports import lazy_exports

if TYPE_CHECKING:
    from reidprep.workflow.direct import prepare

__all__ = ["UserError", "prepare"]
__getattr__ = lazy_exports(__name__, {"prepare": "reidprep.workflow.direct"})
