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
# each side, or one new row where those are coarser. Lengths are in old rows, and `@` stands for the result's name.
_FILTER = """
    @_zero = Constant <value = float {{0.0}}> ()
    @_half = Constant <value = float {{0.5}}> ()
    @_one = Constant <value = float {{1.0}}> ()
    @_new = Constant <value = float {{{new}.0}}> ()
    @_old = Cast <to = 1> ({old})
    @_step = Div (@_old, @_new)
    @_reach = Max (@_step, @_one)
    @_new_centres = Constant <value = float[{new}, 1] {{{centres}}}> ()
    @_scaled_centres = Mul (@_new_centres, @_step)
    @_centres = Sub (@_scaled_centres, @_half)

    @_start = Constant <value = int64 {{0}}> ()
    @_stride = Constant <value = int64 {{1}}> ()
    @_least_count = Constant <value = int64 {{2}}> ()
    @_new_count = Constant <value = int64 {{{new}}}> ()
    @_old_count = Gather ({old}, @_start)
    @_doubled = Add (@_old_count, @_old_count)
    @_spanned = Div (@_doubled, @_new_count)
    @_touched = Add (@_spanned, @_stride)
    @_count = Max (@_touched, @_least_count)
    @_whole_offsets = Range (@_start, @_count, @_stride)
    @_offsets = Cast <to = 1> (@_whole_offsets)
    @_edge = Sub (@_centres, @_reach)
    @_first = Floor (@_edge)
    @_inside = Add (@_first, @_one)
    @_places = Add (@_inside, @_offsets)

    @_last = Sub (@_old, @_one)
    @_not_before = Max (@_places, @_zero)
    @_clamped = Min (@_not_before, @_last)
    @_difference = Sub (@_places, @_centres)
    @_distance = Abs (@_difference)
    @_slope = Sub (@_reach, @_distance)
    @_triangle = Relu (@_slope)
    @_is_in_image = Equal (@_places, @_clamped)
    @_in_image = Cast <to = 1> (@_is_in_image)
    @_kept = Mul (@_triangle, @_in_image)
    @_second_axis = Constant <value = int64[1] {{1}}> ()
    @_total = ReduceSum (@_kept, @_second_axis)
    @_shares = Div (@_kept, @_total)
    @_weights = Unsqueeze (@_shares, @_second_axis)

    @_indices = Cast <to = 7> (@_clamped)
    @_rows = Gather ({matrix}, @_indices)
    @_mean = MatMul (@_weights, @_rows)
    @_raised = Add (@_mean, @_half)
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
    centres = ", ".join(f"{row}.5" for row in range(new))
    return _FILTER.format(matrix=matrix, old=old, new=new, centres=centres).replace("@", name)


def _labelling(size: Shape, classes: int) -> onnx.GraphProto:
    names = {f"{kind}s": ", ".join(f"{kind}_{k}" for k in range(classes)) for kind in ("plane", "term", "number")}
    countdown = ", ".join(f"{number}.0" for number in reversed(range(classes)))
    return onnx.parser.parse_graph(
        _LABELS.format(height=size[0], width=size[1], channels=classes, last=classes - 1, countdown=countdown, **names)
    )
