"""What a user says of a data set: where it is, and whatever its files can't say themselves."""

from dataclasses import dataclass, replace

from ..errors import InputError
from .manifest import absolute


@dataclass(frozen=True)
class DataOptions:
    """The options as the command line has them. `data` is folders, or one manifest."""

    data: list[str] | None = None
    images: str | None = None
    masks: str | None = None
    val: str | None = None
    val_images: str | None = None
    val_masks: str | None = None
    channels: list[int] | None = None
    classes: list[str] | None = None
    ignore: list[str] | None = None
    group: str | None = None
    objects: bool | None = None
    stack: str | None = None
    skip_unlabelled: bool | None = None
    skip_unused_labels: bool | None = None

    def with_absolute_paths(self) -> "DataOptions":
        def whole(path: str | None) -> str | None:
            return path and str(absolute(path))

        return replace(
            self,
            data=[str(absolute(path)) for path in self.data] if self.data else None,
            images=whole(self.images),
            masks=whole(self.masks) if self.images else self.masks,
            val=whole(self.val),
            val_images=whole(self.val_images),
            val_masks=whole(self.val_masks),
        )

    def check(self) -> None:
        if bool(self.data) == bool(self.images) or (self.images and not self.masks):
            raise InputError("give a folder or a manifest, or both --images and --masks")
        if bool(self.val_images) != bool(self.val_masks) or (self.val and self.val_images):
            raise InputError("give --val, or both --val-images and --val-masks")
