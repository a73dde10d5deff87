"""Python runs this in each process of `support.seg.start`. A third of its time would go to collecting garbage."""

import atexit
import gc

gc.set_threshold(*gc.get_threshold()[:2], 300)
atexit.register(gc.freeze)
