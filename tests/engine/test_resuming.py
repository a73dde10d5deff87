"""A resumed run follows its config. In these runs a step lowers the weight by exactly its learning rate."""

import numpy as np
import pytest
from mmengine.hooks import CheckpointHook
from mmengine.registry import HOOKS, RUNNERS
from mmengine.runner import Runner

from sam_isa_plugins.errors import DivergedError, InputError
from support.disk import disk_full_after
from support.toy import toy_runner

pytestmark = pytest.mark.cross_section
WARM_UP = dict(type="LinearLR", start_factor=0.1, end=6, by_epoch=False)


def rates_of(work_dir, **settings):
    model = toy_runner(work_dir, **settings).train()
    return (-np.diff([step["weight"] for step in model.steps] + [model.weight.item()])).tolist()


def resuming(checkpoint):
    return dict(resume=True, load_from=str(checkpoint))


def test_more_epochs_extend_the_schedule(tmp_path):
    rates_of(tmp_path)
    rates = rates_of(tmp_path, resume=True, **{"train_cfg.max_epochs": 5})
    assert rates == pytest.approx([1 - step / 19 for step in range(12, 20)])


@pytest.mark.parametrize(
    "schedule",
    [
        [WARM_UP, dict(type="CosineAnnealingLR", eta_min=0.01)],
        [WARM_UP, dict(type="PolyLR", eta_min=0.01, convert_to_iter_based=True)],
        [WARM_UP],
        None,
    ],
)
@pytest.mark.parametrize(
    "change",
    [{}, {"train_cfg.max_epochs": 6}, {"train_dataloader.dataset.length": 7}, {"optim_wrapper.optimizer.lr": 0.5}],
)
def test_the_rates_are_those_of_a_run_that_had_this_config_from_its_start(tmp_path, schedule, change):
    rates_of(tmp_path / "first", param_scheduler=schedule)
    whole = rates_of(tmp_path / "whole", param_scheduler=schedule, **change)
    rest = rates_of(tmp_path / "rest", param_scheduler=schedule, **change, **resuming(tmp_path / "first/epoch_2.pth"))
    assert rest == pytest.approx(whole[2 * change.get("train_dataloader.dataset.length", 4) :], abs=1e-12)


def test_a_one_cycle_schedule_resumes(tmp_path):
    schedule = dict(param_scheduler=[dict(type="OneCycleLR", eta_max=1.0, total_steps=13, by_epoch=False)])
    whole = rates_of(tmp_path / "whole", **schedule)
    assert rates_of(tmp_path, **schedule, **resuming(tmp_path / "whole/epoch_1.pth")) == pytest.approx(whole[4:])


def test_a_schedule_with_an_end_of_its_own_must_be_extended_too(tmp_path):
    schedule = dict(param_scheduler=[dict(type="PolyLR", end=12, by_epoch=False)])
    rates_of(tmp_path, **schedule)
    longer = {**schedule, "resume": True, "train_cfg.max_epochs": 4}
    with pytest.raises(InputError, match="still ends at step 12 of 16"):
        rates_of(tmp_path, **longer)
    longer["param_scheduler"] = [dict(type="PolyLR", end=16, by_epoch=False)]
    assert rates_of(tmp_path, **longer) == pytest.approx([3 / 15, 2 / 15, 1 / 15, 0])
    with pytest.raises(InputError, match=r"from epoch 4, past train_cfg\.max_epochs=3"):
        rates_of(tmp_path, resume=True, **schedule)


def test_a_schedule_that_follows_scores_keeps_its_state_and_goes_on(tmp_path):
    plateau = dict(type="ReduceOnPlateauLR", monitor="weight", rule="greater", factor=0.5, patience=0)
    settings = dict(param_scheduler=[plateau], resume=True)
    assert rates_of(tmp_path, **settings)[::4] == [1, 1, 0.5]
    assert rates_of(tmp_path, **settings, **{"train_cfg.max_epochs": 6})[::4] == [0.5, 0.25, 0.125]
    with pytest.raises(InputError, match="follows validation scores"):
        rates_of(tmp_path, **settings, **{"train_cfg.max_epochs": 7, "optim_wrapper.optimizer.lr": 3})


@pytest.mark.parametrize(
    ("sampler", "workers"), [("InfiniteSampler", 0), ("InfiniteSampler", 1), ("DefaultSampler", 0)]
)
def test_an_iteration_based_run_resumes_exactly_without_reading_earlier_batches(tmp_path, sampler, workers):
    settings = {
        "train_cfg": dict(_delete_=True, type="IterBasedTrainLoop", max_iters=11),
        "train_dataloader.sampler.type": sampler,
        "train_dataloader.num_workers": workers,
        "default_hooks.checkpoint": dict(type="CheckpointHook", by_epoch=False, interval=7),
        "log_processor.by_epoch": False,
    }
    whole = toy_runner(tmp_path / "whole", **settings).train().steps
    assert sorted(step["index"][0] for step in whole[4:8]) == [0, 1, 2, 3]
    assert len({step["noise"][0] for step in whole} | {step["own_noise"] for step in whole}) == 22
    runner = toy_runner(tmp_path, **settings, **resuming(tmp_path / "whole/iter_7.pth"), **{"randomness.seed": None})
    assert runner.train().steps == whole[7:]
    assert runner.train_dataloader.dataset.reads == (0 if workers else 4)


def test_a_config_without_default_hooks_is_guarded_too(tmp_path):
    with pytest.raises(DivergedError):
        toy_runner(tmp_path, **{"optim_wrapper.optimizer.lr": float("inf")}).train()


def test_a_runner_of_the_users_own_stays_itself_and_is_guarded(tmp_path):
    @RUNNERS.register_module(force=True)
    class Theirs(Runner):
        pass

    assert isinstance(toy_runner(tmp_path, runner_type="Theirs"), Theirs)
    rates_of(tmp_path, runner_type="Theirs")
    assert rates_of(tmp_path, runner_type="Theirs", resume=True, **{"train_cfg.max_epochs": 4})[0] > 0


def test_a_checkpoint_hook_of_the_users_own_keeps_the_old_file_until_the_new_is_whole(tmp_path):
    @HOOKS.register_module(force=True)
    class Padding(CheckpointHook):
        def before_save_checkpoint(self, runner, checkpoint):
            checkpoint["padding"] = "x" * 200_000 * runner.epoch

    hook = {"default_hooks.checkpoint": dict(type="Padding", interval=1, max_keep_ckpts=1)}
    with disk_full_after(100_000), pytest.raises(OSError, match=r"epoch_2\.pth"):
        rates_of(tmp_path, **hook)
    assert [path.name for path in tmp_path.glob("*pth*")] == ["epoch_1.pth"]


def test_results_travel_through_the_process_group_unless_the_config_says_how(tmp_path):
    assert toy_runner(tmp_path).val_evaluator.metrics[0].collect_device == "gpu"
    chosen = toy_runner(tmp_path, **{"val_evaluator.collect_device": "cpu"})
    assert chosen.val_evaluator.metrics[0].collect_device == "cpu"
