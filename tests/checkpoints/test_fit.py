"""A model is tested and resumed only with a checkpoint that fits it."""

import logging

import pytest
import torch
from torch import nn

from sam_isa_plugins.checkpoints.fit import load_exactly
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import inhibited
from support.toy import Slope, toy_runner

pytestmark = pytest.mark.cross_section
WEIGHT = torch.tensor(7.0, dtype=torch.float64)
MISFITS = {
    r"1 missing \(weight\)": {},
    r"1 left over \(bias\)": {"weight": WEIGHT, "bias": WEIGHT},
    r"1 of another shape \(weight is \[2, 3\], not \[\]\)": {"weight": torch.ones(2, 3)},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slope")
    toy_runner(folder, **{"model.init_cfg": None}).train()
    return torch.load(folder / "epoch_1.pth", weights_only=False)


def saved(folder, checkpoint, **changes):
    torch.save(checkpoint | changes, folder / "given.pth")
    return str(folder / "given.pth")


def test_a_checkpoint_that_fits_is_scored(trained, tmp_path):
    given = saved(tmp_path, trained, state_dict={"weight": WEIGHT})
    assert toy_runner(tmp_path, load_from=given).val()["weight"] == 7


@pytest.mark.parametrize("cause", MISFITS)
def test_scoring_and_resuming_refuse_what_training_from_it_only_reports(trained, tmp_path, cause, caplog):
    given = saved(tmp_path, trained, state_dict=MISFITS[cause])
    with pytest.raises(InputError, match=rf"given\.pth does not fit.*{cause}"):
        toy_runner(tmp_path, load_from=given).val()
    with pytest.raises(InputError, match=cause):
        toy_runner(tmp_path, load_from=given, resume=True).train()
    with pytest.raises(InputError, match=cause):
        load_exactly(Slope(), MISFITS[cause], "given.pth")

    runner = toy_runner(tmp_path, load_from=given)
    runner.logger.addHandler(caplog.handler)
    assert runner.train().steps[0]["weight"] == (7 if "left over" in cause else 0)
    (warning,) = (
        entry.message for entry in caplog.records if "given.pth" in entry.message and entry.levelno > logging.INFO
    )
    assert cause.replace("\\", "") in warning


def test_a_module_compares_its_settings_with_the_stored_config(trained, tmp_path):
    class Particular(Slope):
        def settings_that_differ(self, stored_model):
            return [f"it was a {stored_model['type']}"]

    with pytest.raises(InputError, match="it was a Slope"):
        toy_runner(tmp_path, Particular(), load_from=saved(tmp_path, trained)).val()


def test_what_a_module_converts_as_it_loads_is_no_difference():
    model = nn.Sequential(nn.BatchNorm1d(1))
    model[0]._register_load_state_dict_pre_hook(lambda state, *_: state.update({"0.weight": state.pop("0.gamma")}))
    state = {
        key.replace("weight", "gamma"): value + 3 for key, value in model.state_dict().items() if "num_" not in key
    }
    load_exactly(model, state, "an older checkpoint")
    assert model[0].weight == 4


def test_alpha_is_in_a_checkpoint_for_all_inhibited_layers_or_for_none():
    def layers():
        return nn.Sequential(nn.MultiheadAttention(4, 2), nn.MultiheadAttention(4, 2))

    first_only = inhibited(layers(), only="0").state_dict()
    with pytest.raises(InputError, match=r"left over \(0\.rule\.alpha"):
        load_exactly(layers(), first_only, "it")
    with pytest.raises(InputError, match=r"1 missing \(1\.rule\.alpha\)"):
        load_exactly(inhibited(layers()), first_only, "it")
    stock, converted = layers(), inhibited(layers(), alpha=0.5)
    load_exactly(converted, stock.state_dict(), "it")
    assert converted[1].rule.alpha == 0.5 and torch.equal(converted[1].in_proj_weight, stock[1].in_proj_weight)
