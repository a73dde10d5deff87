import pytest
import torch
from mmengine.model import BaseModel
from mmengine.runner import Runner

from sam_isa_plugins.engine.weight_decay import exempt_alpha
from sam_isa_plugins.models.isa.rules import InhibitedRule


class OnlyDecays(BaseModel):
    """Every gradient is zero, so a parameter moves by weight decay alone."""

    def __init__(self):
        super().__init__()
        self.backbone = InhibitedRule(heads=2)
        self.weight = torch.nn.Parameter(torch.ones(1))

    def forward(self, inputs, mode):
        return {"loss": 0 * (self.backbone.alpha + self.weight).sum()}


def train(work_dir, optim_wrapper, **options):
    return Runner(
        OnlyDecays(),
        str(work_dir),
        train_dataloader=torch.utils.data.DataLoader([{"inputs": 0}] * 2),
        optim_wrapper=optim_wrapper,
        param_scheduler=dict(type="LinearLR", start_factor=0.5, end=4, by_epoch=False),
        train_cfg=dict(by_epoch=True, max_epochs=2),
        log_level="ERROR",
        **options,
    ).train()


@pytest.mark.cross_section
@pytest.mark.parametrize(
    "wrapper",
    [
        dict(optimizer=dict(type="AdamW", lr=0.1, weight_decay=0.5)),
        dict(
            optimizer=dict(type="SGD", lr=0.1, momentum=0.9, weight_decay=0.5),
            paramwise_cfg=dict(custom_keys={"backbone": dict(lr_mult=0.1)}),
        ),
    ],
)
def test_alpha_does_not_decay_under_a_stock_runner_and_optimiser_nor_after_resuming(tmp_path, wrapper):
    whole = train(tmp_path / "whole", dict(wrapper))
    resumed = train(tmp_path / "resumed", dict(wrapper), resume=True, load_from=str(tmp_path / "whole/epoch_1.pth"))
    assert whole.backbone.alpha.item() == resumed.backbone.alpha.item() == 1
    assert whole.weight.item() == resumed.weight.item() < 0.9


def test_alpha_keeps_its_groups_other_settings():
    model = OnlyDecays()
    optimizer = torch.optim.AdamW([dict(params=model.parameters(), lr=0.3, betas=(0.5, 0.6))])
    exempt_alpha(optimizer, model)
    rest, exempt = optimizer.param_groups
    assert (rest["params"], rest["weight_decay"]) == ([model.weight], 0.01)
    assert exempt == {**rest, "params": [model.backbone.alpha], "weight_decay": 0}
