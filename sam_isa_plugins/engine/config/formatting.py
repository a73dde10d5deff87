"""mmengine formats a config with yapf for the log, for the work directory and for every checkpoint. Once is enough."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.config import config as mm_config
from yapf.yapflib import yapf_api

from ...patching import replaced

_latest: dict[str, Any] = {}


@contextmanager
def formatting_once() -> Iterator[None]:
    """Within this, a config that is the same as the last one gets that one's text. It also serves as a decorator."""
    # The fork of mmengine imports the formatter anew at each use.
    owner = mm_config if hasattr(mm_config, "FormatCode") else yapf_api
    format_code = owner.FormatCode

    def remembering(text: str, **options: Any) -> Any:
        if text not in _latest:
            _latest.clear()
            _latest[text] = format_code(text, **options)
        return _latest[text]

    with replaced(owner, "FormatCode", remembering):
        yield
