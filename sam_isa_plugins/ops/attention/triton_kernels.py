# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201, ANN202, SIM108
# Triton reads annotations as its own types, and compiles only the branch of an `if` that applies.
"""Flash-attention kernels for softmax and inhibited attention, with or without a grid bias.

A tensor arrives as (pointer, *strides), or as None where the call has none. `at` is (image, head).

Keys lie on a grid of height × width, which is 1 × keys without a bias. A tile of keys is a piece of one grid
row, so its bias is one number a query plus a block of `columns` that all the rows share. Scores and their
log-sums L₊ and L₋ are in units of log 2.
"""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)
# Finite, so that a query without keys meets no ∞ − ∞.
LOWEST = tl.constexpr(-1e38)


@triton.jit
def forward(
    q, k, v, alpha, rows, columns, output, log_sums, heads, query_count, height, width, scale,
    QK_WIDTH: tl.constexpr, V_WIDTH: tl.constexpr, RECTIFY: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    """One program a tile of queries. Inhibition takes two passes: one finds L₊ and L₋, one applies them."""
    at, tile = _locate(heads, tl.cdiv(query_count, QUERIES))
    queries = _span(tile * QUERIES, QUERIES, query_count)
    query_tile = _load(q, at, queries, _features(QK_WIDTH))
    result = _zeros(QUERIES, V_WIDTH)
    peak, total = tl.full([QUERIES], LOWEST, tl.float32), tl.zeros([QUERIES], tl.float32)
    peak_minus, total_minus = peak, total

    for start in range(0, width, KEYS):
        piece = _span(start, KEYS, width)
        column_bias = _column_bias(columns, at, queries, piece)
        for row in range(height):
            keys = (row * width + piece[0], piece[1])
            key_tile = _load(k, at, keys, _features(QK_WIDTH))
            scores = _scores(query_tile, key_tile, scale, rows, column_bias, at, queries, row, keys)
            peak, total, terms, decay = _running_softmax(peak, total, scores)
            if alpha is None:
                result = result * decay[:, None] + _dot(terms, _load(v, at, keys, _features(V_WIDTH)))
            else:
                peak_minus, total_minus, _, _ = _running_softmax(peak_minus, total_minus, _negated(scores))

    total = tl.maximum(total, 1.0)
    log_sum = (peak + tl.log2(total), peak_minus + tl.log2(tl.maximum(total_minus, 1.0)))
    _store_pair(log_sums, at, queries, log_sum)

    if alpha is None:
        result = result / total[:, None]
    else:
        strength = _strength(alpha, at)
        for start in range(0, width, KEYS):
            piece = _span(start, KEYS, width)
            column_bias = _column_bias(columns, at, queries, piece)
            for row in range(height):
                keys = (row * width + piece[0], piece[1])
                key_tile = _load(k, at, keys, _features(QK_WIDTH))
                scores = _scores(query_tile, key_tile, scale, rows, column_bias, at, queries, row, keys)
                weights, _, _ = _inhibit(scores, log_sum, strength, RECTIFY)
                result += _dot(weights, _load(v, at, keys, _features(V_WIDTH)))
    _store(output, at, queries, _features(V_WIDTH), result)


@triton.jit
def backward_queries(
    q, k, v, alpha, rows, columns, output, log_sums, grad_output, inners, grad_q, grad_rows, grad_columns,
    heads, query_count, height, width, scale,
    QK_WIDTH: tl.constexpr, V_WIDTH: tl.constexpr, RECTIFY: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    """One program a tile of queries: the gradients of q and of the bias, and `inners`.

    With G the gradient of the weights before the ReLU, `inners` are Σ G·softmax and Σ G·softmin over a row.
    `grad_rows` gets `height` partial sums for each piece of the grid's width.
    """
    at, tile = _locate(heads, tl.cdiv(query_count, QUERIES))
    queries = _span(tile * QUERIES, QUERIES, query_count)
    query_tile = _load(q, at, queries, _features(QK_WIDTH))
    upstream = _load(grad_output, at, queries, _features(V_WIDTH))
    log_sum = _load_pair(log_sums, at, queries)
    strength = _strength(alpha, at)

    inner_minus = tl.zeros([QUERIES], tl.float32)
    if alpha is None:
        result = _load(output, at, queries, _features(V_WIDTH))
        inner_plus = tl.sum(upstream.to(tl.float32) * result.to(tl.float32), 1)
    else:
        inner_plus = inner_minus
        for start in range(0, width, KEYS):
            piece = _span(start, KEYS, width)
            column_bias = _column_bias(columns, at, queries, piece)
            for row in range(height):
                keys = (row * width + piece[0], piece[1])
                key_tile = _load(k, at, keys, _features(QK_WIDTH))
                scores = _scores(query_tile, key_tile, scale, rows, column_bias, at, queries, row, keys)
                weights, softmax, softmin = _inhibit(scores, log_sum, strength, RECTIFY)
                grad_weights = _dot(upstream, tl.trans(_load(v, at, keys, _features(V_WIDTH))))
                grad_weights = _through_relu(grad_weights, weights, RECTIFY)
                inner_plus += tl.sum(grad_weights * softmax, 1)
                inner_minus += tl.sum(grad_weights * softmin, 1)
    inner = (inner_plus, inner_minus)
    _store_pair(inners, at, queries, inner)

    grad_queries = _zeros(QUERIES, QK_WIDTH)
    for start in range(0, width, KEYS):
        piece = _span(start, KEYS, width)
        column_bias = _column_bias(columns, at, queries, piece)
        grad_piece = _zeros(QUERIES, KEYS)
        for row in range(height):
            keys = (row * width + piece[0], piece[1])
            key_tile = _load(k, at, keys, _features(QK_WIDTH))
            scores = _scores(query_tile, key_tile, scale, rows, column_bias, at, queries, row, keys)
            grad_weights = _dot(upstream, tl.trans(_load(v, at, keys, _features(V_WIDTH))))
            _, grad_scores = _weights_backward(scores, grad_weights, log_sum, inner, alpha, strength, RECTIFY)
            grad_queries += _dot(grad_scores, key_tile)
            if grad_rows is not None:
                grad_piece += grad_scores
                _store_column(grad_rows, at, queries, start // KEYS * height + row, tl.sum(grad_scores, 1))
        if grad_rows is not None:
            _store(grad_columns, at, queries, piece, grad_piece)
    _store(grad_q, at, queries, _features(QK_WIDTH), grad_queries * scale)


@triton.jit
def backward_keys(
    q, k, v, alpha, rows, columns, log_sums, grad_output, inners, grad_k, grad_v,
    heads, query_count, height, width, scale,
    QK_WIDTH: tl.constexpr, V_WIDTH: tl.constexpr, RECTIFY: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    """One program a tile of keys: the gradients of k and v."""
    at, tile = _locate(heads, tl.cdiv(width, KEYS) * height)
    row = tile % height
    piece = _span(tile // height * KEYS, KEYS, width)
    keys = (row * width + piece[0], piece[1])
    key_tile, value_tile = _load(k, at, keys, _features(QK_WIDTH)), _load(v, at, keys, _features(V_WIDTH))
    strength = _strength(alpha, at)
    grad_keys, grad_values = _zeros(KEYS, QK_WIDTH), _zeros(KEYS, V_WIDTH)

    for start in range(0, query_count, QUERIES):
        queries = _span(start, QUERIES, query_count)
        query_tile = _load(q, at, queries, _features(QK_WIDTH))
        upstream = _load(grad_output, at, queries, _features(V_WIDTH))
        column_bias = _column_bias(columns, at, queries, piece)
        scores = _scores(query_tile, key_tile, scale, rows, column_bias, at, queries, row, keys)
        log_sum, inner = _load_pair(log_sums, at, queries), _load_pair(inners, at, queries)
        grad_weights = _dot(upstream, tl.trans(value_tile))
        weights, grad_scores = _weights_backward(scores, grad_weights, log_sum, inner, alpha, strength, RECTIFY)
        grad_values += _dot(tl.trans(weights), upstream)
        grad_keys += _dot(tl.trans(grad_scores), query_tile)
    _store(grad_k, at, keys, _features(QK_WIDTH), grad_keys * scale)
    _store(grad_v, at, keys, _features(V_WIDTH), grad_values)


# The mathematics of one tile.


@triton.jit
def _scores(query_tile, key_tile, scale, rows, column_bias, at, queries, row, keys):
    scores = _dot(query_tile, tl.trans(key_tile)) * (scale * LOG2_E)
    if rows is not None:
        scores += column_bias + (_load_column(rows, at, queries, row).to(tl.float32) * LOG2_E)[:, None]
    return tl.where(keys[1][None, :], scores, float("-inf"))


@triton.jit
def _column_bias(columns, at, queries, piece):
    if columns is None:
        bias = 0.0
    else:
        bias = _load(columns, at, queries, piece).to(tl.float32) * LOG2_E
    return bias


@triton.jit
def _strength(alpha, at):
    if alpha is None:
        strength = 0.0
    else:
        strength = tl.load(_matrix(alpha, at))
    return strength


@triton.jit
def _negated(scores):
    """Absent keys stay absent."""
    return tl.where(scores == float("-inf"), scores, -scores)


@triton.jit
def _running_softmax(peak, total, scores):
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    terms, decay = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
    return new_peak, total * decay + tl.sum(terms, 1), terms, decay


@triton.jit
def _inhibit(scores, log_sum, strength, RECTIFY: tl.constexpr):
    softmax = tl.exp2(scores - log_sum[0][:, None])
    softmin = tl.exp2(_negated(scores) - log_sum[1][:, None])
    weights = softmax - strength * softmin
    if RECTIFY:
        weights = tl.maximum(weights, 0.0, propagate_nan=tl.PropagateNan.ALL)
    return weights, softmax, softmin


@triton.jit
def _through_relu(grad_weights, weights, RECTIFY: tl.constexpr):
    if RECTIFY:
        grad_weights = tl.where(weights > 0, grad_weights, 0.0)
    return grad_weights


@triton.jit
def _weights_backward(scores, grad_weights, log_sum, inner, alpha, strength, RECTIFY: tl.constexpr):
    """The weights again, and the gradient of the scores."""
    if alpha is None:
        weights = tl.exp2(scores - log_sum[0][:, None])
        grad_scores = weights * (grad_weights - inner[0][:, None])
    else:
        weights, softmax, softmin = _inhibit(scores, log_sum, strength, RECTIFY)
        grad_weights = _through_relu(grad_weights, weights, RECTIFY)
        grad_scores = softmax * (grad_weights - inner[0][:, None])
        grad_scores += strength * softmin * (grad_weights - inner[1][:, None])
    return weights, grad_scores


@triton.jit
def _dot(left, right):
    """Multiplies in the precision of `right` and sums in float32."""
    return tl.dot(left.to(right.dtype), right, input_precision="ieee")


# Addressing. A span is (indices, which of them exist); what doesn't exist reads as 0.


@triton.jit
def _locate(heads, tiles):
    matrix = (tl.program_id(0) // tiles).to(tl.int64)
    return (matrix // heads, matrix % heads), tl.program_id(0) % tiles


@triton.jit
def _span(start, SIZE: tl.constexpr, end):
    indices = start + tl.arange(0, SIZE)
    return indices, indices < end


@triton.constexpr_function
def _padded(width):
    """Tiles have sides that are powers of two, from 16."""
    return max(16, 1 << (width - 1).bit_length())


@triton.jit
def _features(WIDTH: tl.constexpr):
    return _span(0, _padded(WIDTH), WIDTH)


@triton.jit
def _zeros(HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    return tl.zeros([HEIGHT, _padded(WIDTH)], tl.float32)


@triton.jit
def _matrix(tensor, at):
    return tensor[0] + at[0] * tensor[1] + at[1] * tensor[2]


@triton.jit
def _load(tensor, at, down, across):
    pointers = _matrix(tensor, at) + down[0][:, None] * tensor[3] + across[0][None, :] * tensor[4]
    return tl.load(pointers, down[1][:, None] & across[1][None, :], other=0.0)


@triton.jit
def _store(tensor, at, down, across, tile):
    pointers = _matrix(tensor, at) + down[0][:, None] * tensor[3] + across[0][None, :] * tensor[4]
    tl.store(pointers, tile, down[1][:, None] & across[1][None, :])


@triton.jit
def _load_column(tensor, at, down, column):
    return tl.load(_matrix(tensor, at) + down[0] * tensor[3] + column * tensor[4], down[1], other=0.0)


@triton.jit
def _store_column(tensor, at, down, column, values):
    tl.store(_matrix(tensor, at) + down[0] * tensor[3] + column * tensor[4], values, down[1])


@triton.jit
def _load_pair(tensor, at, down):
    return _load_column(tensor, at, down, 0), _load_column(tensor, at, down, 1)


@triton.jit
def _store_pair(tensor, at, down, pair):
    _store_column(tensor, at, down, 0, pair[0])
    _store_column(tensor, at, down, 1, pair[1])
