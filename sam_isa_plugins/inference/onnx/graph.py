"""Puts resizing in front of an exported network, and labels and probability behind it.

Only plain operators are used, so that every runtime gives the same. In particular, runtimes ignore or refuse the
`antialias` of Resize, so the image is shrunk by a filter that the graph computes from the image's shape.
"""

import onnx

from ...checkpoints.description import Shape
from .file import set_entries

NETWORK_INPUT, NETWORK_OUTPUT = "pixels", "batch_logits"

# The image is a matrix whose rows are filtered, once for each axis. Like Pillow, it changes the width first.
_BEFORE = """
before (uint8[H, W, 3] image) => (float[1, 3, {height}, {width}] pixels) {{
    levels = Cast <to = 1> (image)
    by_row = Flatten <axis = 1> (levels)
    transposed = Transpose <perm = [1, 0]> (by_row)
    image_shape = Shape (levels)
    first = Constant <value = int64[1] {{0}}> ()
    second = Constant <value = int64[1] {{1}}> ()
    any_length = Constant <value = int64[1] {{-1}}> ()
    old_height = Gather (image_shape, first)
    old_width = Gather (image_shape, second)
    by_column_shape = Concat <axis = 0> (old_width, any_length)
    by_column = Reshape (transposed, by_column_shape)
    {new_width}
    narrow_shape = Constant <value = int64[2] {{{width_of_colours}, -1}}> ()
    narrow = Reshape (across, narrow_shape)
    narrow_by_row = Transpose <perm = [1, 0]> (narrow)
    {new_height}
    resized_shape = Constant <value = int64[4] {{1, {height}, {width}, 3}}> ()
    resized = Reshape (down, resized_shape)
    pixels = Transpose <perm = [0, 3, 1, 2]> (resized)
}}
"""

# Pillow's bilinear filter. Each new row is a mean of old rows, weighted by a triangle that reaches one old row to
# each side, or one new row where those are coarser. `@` stands for the name of the result.
# Positions are whole numbers, because a runtime may round floats to half precision. An old row is 2 * new long in
# these units and a new row 2 * old, so old row i has its centre at (2i + 1) * new, and new row j at (2j + 1) * old.
_FILTER = """
    @_zero = Constant <value = int64 {{0}}> ()
    @_one = Constant <value = int64 {{1}}> ()
    @_new = Constant <value = int64 {{{new}}}> ()
    @_old = Gather ({old}, @_zero)
    @_old_row = Add (@_new, @_new)
    @_new_row = Add (@_old, @_old)
    @_reach = Max (@_old_row, @_new_row)
    @_odd_numbers = Constant <value = int64[{new}, 1] {{{odd_numbers}}}> ()
    @_new_centres = Mul (@_odd_numbers, @_old)

    @_edges = Sub (@_new_centres, @_reach)
    @_past_edges = Add (@_edges, @_new)
    @_starts = Max (@_past_edges, @_zero)
    @_first_rows = Div (@_starts, @_old_row)
    @_spanned = Div (@_reach, @_new)
    @_count = Add (@_spanned, @_one)
    @_offsets = Range (@_zero, @_count, @_one)
    @_rows = Add (@_first_rows, @_offsets)
    @_last_row = Sub (@_old, @_one)
    @_rows_in_image = Min (@_rows, @_last_row)
    @_rows_past_image = Sub (@_rows, @_rows_in_image)

    @_tops = Mul (@_rows, @_old_row)
    @_old_centres = Add (@_tops, @_new)
    @_below = Sub (@_old_centres, @_new_centres)
    @_above = Sub (@_new_centres, @_old_centres)
    @_out_of_reach = Mul (@_rows_past_image, @_reach)
    @_distances = Max (@_below, @_above, @_out_of_reach)
    @_slopes = Sub (@_reach, @_distances)
    @_triangles = Max (@_slopes, @_zero)

    @_heights = Cast <to = 1> (@_triangles)
    @_peak = Cast <to = 1> (@_reach)
    @_fractions = Div (@_heights, @_peak)
    @_totals = ReduceSum (@_fractions, second)
    @_shares = Div (@_fractions, @_totals)
    @_weights = Unsqueeze (@_shares, second)
    @_neighbours = Gather ({matrix}, @_rows_in_image)
    @_means = MatMul (@_weights, @_neighbours)
    @_half = Constant <value = float {{0.5}}> ()
    @_raised = Add (@_means, @_half)
    @ = Floor (@_raised)
"""

_LOGITS = """
after (float[1, {channels}, {height}, {width}] batch_logits) => (float[{channels}, {height}, {width}] logits) {{
    logits_shape = Constant <value = int64[3] {{{channels}, {height}, {width}}}> ()
    logits = Reshape (batch_logits, logits_shape)
}}
"""

# onnxruntime's Softmax, ArgMax and reductions are slow along the first axis, so whole planes are combined instead.
# Among equal logits the first class wins, since it has the greatest number in the countdown.
_LABELS = """
labelling (float[1, {channels}, {height}, {width}] batch_logits) => (uint8[H, W] labels, float[H, W] probability) {{
    batch_and_classes = Constant <value = int64[2] {{1, {channels}}}> ()
    full_shape = Concat <axis = 0> (batch_and_classes, old_height, old_width)
    full_batch = Resize <mode = "linear"> (batch_logits, , , full_shape)
    full = Squeeze (full_batch, first)
    {planes} = Split <axis = 0> (full)
    greatest = Max ({planes})

    one = Constant <value = float {{1.0}}> ()
    lowered = Sub (full, greatest)
    exponentials = Exp (lowered)
    {terms} = Split <axis = 0> (exponentials)
    total = Sum ({terms})
    background = Div (term_0, total)
    foreground = Sub (one, background)
    probability = Squeeze (foreground, first)

    countdown = Constant <value = float[{channels}, 1, 1] {{{countdown}}}> ()
    last_class = Constant <value = float {{{last}.0}}> ()
    is_greatest = Equal (full, greatest)
    winners = Cast <to = 1> (is_greatest)
    numbered = Mul (winners, countdown)
    {numbers} = Split <axis = 0> (numbered)
    winner = Max ({numbers})
    likeliest = Sub (last_class, winner)
    label_plane = Squeeze (likeliest, first)
    labels = Cast <to = 2> (label_plane)
}}
"""


def complete(model: onnx.ModelProto, size: Shape, channels: int, with_labels: bool = True) -> None:
    """Makes a network take an image's bytes, in place.

    `model` takes RGB levels as float (1, 3, *size), and gives (1, channels, *size). `with_labels` says that those
    channels are the logits of the classes, and adds the outputs that follow from them.
    """
    height, width = size
    before = onnx.parser.parse_graph(
        _BEFORE.format(
            height=height,
            width=width,
            width_of_colours=3 * width,
            new_width=_filter("across", "by_column", "old_width", width),
            new_height=_filter("down", "narrow_by_row", "old_height", height),
        )
    )
    after = [_labelling(size, channels)] if with_labels else []
    after.append(onnx.parser.parse_graph(_LOGITS.format(channels=channels, height=height, width=width)))
    graph = model.graph
    set_entries(graph.node, [node for part in (before, graph, *after) for node in part.node])
    set_entries(graph.input, before.input)
    set_entries(graph.output, [output for part in after for output in part.output])


def _filter(name: str, matrix: str, old: str, new: int) -> str:
    """The nodes that give `matrix`, which has `old` rows, `new` ones. The result is (new, 1, columns)."""
    odd_numbers = ", ".join(str(2 * row + 1) for row in range(new))
    return _FILTER.format(matrix=matrix, old=old, new=new, odd_numbers=odd_numbers).replace("@", name)


def _labelling(size: Shape, classes: int) -> onnx.GraphProto:
    names = {f"{kind}s": ", ".join(f"{kind}_{k}" for k in range(classes)) for kind in ("plane", "term", "number")}
    countdown = ", ".join(f"{number}.0" for number in reversed(range(classes)))
    return onnx.parser.parse_graph(
        _LABELS.format(height=size[0], width=size[1], channels=classes, last=classes - 1, countdown=countdown, **names)
    )
