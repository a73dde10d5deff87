"""FLOPs with attention counted, against a count by hand."""

import pytest
import torch
from torch.nn import functional as F

from sam_isa_plugins.models import ISAViT
from sam_isa_plugins.study.costs import costs_of

WIDTH, DEPTH, HEADS, TOKENS = 16, 2, 2, 9
SCORES = DEPTH * HEADS * TOKENS**2


class Model(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, image, samples, mode):
        return self.network(image)


def costs(rule):
    arch = dict(width=WIDTH, depth=DEPTH, heads=HEADS)
    return costs_of(Model(ISAViT(arch, attention=rule, out_type="featmap", img_size=48)), torch.zeros(1, 3, 48, 48))


def test_softmax_attention_is_counted():
    layers = TOKENS * (3 * 16 * 16 * WIDTH + DEPTH * 12 * WIDTH**2 + (2 * DEPTH + 1) * 5 * WIDTH)
    assert costs("softmax")["FLOPs"] == layers + SCORES * (2 * WIDTH // HEADS + 5)


@pytest.mark.parametrize(
    ("rule", "for_each_score", "for_each_block"),
    [("inhibited", 5, 1), ("differential", 5 + WIDTH // HEADS, 3 * WIDTH // HEADS)],
)
def test_the_other_rules_add_a_softmax_and_differential_a_product(rule, for_each_score, for_each_block):
    plain, other = costs("softmax"), costs(rule)
    assert other["FLOPs"] - plain["FLOPs"] == SCORES * for_each_score
    assert other["parameters"] - plain["parameters"] == DEPTH * for_each_block


def test_pytorchs_fused_call_counts_as_its_formula_does():
    fused = Model(lambda x: F.scaled_dot_product_attention(x, x, x))
    spelt_out = Model(lambda x: (x @ x.transpose(-1, -2)).softmax(-1) @ x)
    tokens = torch.zeros(1, 2, 7, 4)
    assert costs_of(fused, tokens)["FLOPs"] == costs_of(spelt_out, tokens)["FLOPs"] == 2 * 49 * (4 + 5 + 4)
