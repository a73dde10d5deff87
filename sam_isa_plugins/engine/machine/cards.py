"""Stops where an NVIDIA card is present but PyTorch can't use it, and says what to do about it."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple, NoReturn

import torch

from ...errors import InputError

PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA, DISPLAY_CLASS = "0x10de", "0x03"
# The GTX 16 series, and the laptop and workstation cards with the same chips.
_WITHOUT_TENSOR_CORES = re.compile(r"GTX 16|\bMX[45]\d0\b|\bT([456]\d0|1[02]00|2000)\b")


class Build(NamedTuple):
    """A build of PyTorch, the oldest driver that it runs on, and the compute capabilities that it has code for."""

    name: str
    driver: int
    oldest: tuple[int, int]
    newest: tuple[int, int]


BUILDS = (Build("cu130", 580, (7, 5), (99, 9)), Build("cu126", 525, (5, 0), (9, 0)))


class Card(NamedTuple):
    name: str
    driver: int | None
    capability: tuple[int, int] | None


def is_turing_without_tensor_cores(device: torch.device) -> bool:
    """Only their names tell these cards from a T4 or an RTX 20xx, which have the same compute capability."""
    return device.type == "cuda" and bool(_WITHOUT_TENSOR_CORES.search(torch.cuda.get_device_name(device)))


def require_usable_card(device: torch.device) -> None:
    """PyTorch calls a card available even if it has no code for it."""
    if torch.version.hip or not (targets := torch.cuda.get_arch_list()):
        return
    capability = torch.cuda.get_device_capability(device)
    if not any(_runs_on(target, capability) for target in targets):
        name = torch.cuda.get_device_name(device)
        _stop(f"torch {torch.__version__} has no code for the {name}", _remedy(Card(name, None, capability)))


def require_no_idle_card() -> None:
    """Where PyTorch sees no card, this stops the run if the driver or the PCI bus shows one."""
    try:
        answer = _ask_driver("name,driver_version,compute_cap")
        if answer.returncode:  # Drivers before 510 don't know the last field.
            answer = _ask_driver("name,driver_version")
    except (OSError, subprocess.TimeoutExpired):
        if _has_card_on_the_bus():
            _stop("an NVIDIA card is present, but no driver answers", _INSTALL_DRIVER)
        return
    said = (answer.stdout + answer.stderr).strip().partition("\n")[0]
    if not answer.returncode and (card := _card_in(said)):
        _stop(f"torch {torch.__version__} can't use the {card.name} with driver {card.driver}", _remedy(card))
    # The driver finds no devices in a job that was given none.
    if "No devices" not in said and _has_card_on_the_bus():
        _stop(f"an NVIDIA card is present, but nvidia-smi says {said!r}", f"Restart the machine. {_INSTALL_DRIVER}")


_INSTALL_DRIVER = "Install NVIDIA's driver (`sudo ubuntu-drivers install` on Ubuntu), or give a container `--gpus all`"


def _remedy(card: Card) -> str:
    with_code = [build for build in BUILDS if not card.capability or build.oldest <= card.capability <= build.newest]
    if not with_code:
        return "No current build of PyTorch runs on it"
    usable = [build for build in with_code if card.driver is None or card.driver >= build.driver]
    if not usable:
        return f"Install driver {with_code[0].driver} or later (`sudo ubuntu-drivers install` on Ubuntu)"
    build = usable[0].name
    if build == f"cu{(torch.version.cuda or '').replace('.', '')}":
        return "Both suit the card, so check CUDA_VISIBLE_DEVICES, and restart the machine if the driver was updated"
    return (
        f"Run `make install TORCH_BUILD={build}`, or in an environment of your own "
        f"`uv pip install --torch-backend {build} --reinstall-package torch --reinstall-package torchvision "
        "torch torchvision`"
    )


def _stop(problem: str, remedy: str) -> NoReturn:
    raise InputError(f"{problem}. {remedy}. To run on the CPU instead, add --device cpu")


def _runs_on(target: str, capability: tuple[int, int]) -> bool:
    """Machine code runs within its major version; PTX, which is called compute_NN, on any later card."""
    digits = re.sub(r"\D", "", target)
    built_for = int(digits[:-1]), int(digits[-1])
    return built_for <= capability and (target.startswith("compute") or built_for[0] == capability[0])


def _ask_driver(fields: str) -> subprocess.CompletedProcess[str]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=20)


def _card_in(line: str) -> Card | None:
    if not (found := re.match(r"(.+?), (\d+)[\d.]*(?:, (\d+)\.(\d))?", line)):
        return None
    return Card(found[1], int(found[2]), (int(found[3]), int(found[4])) if found[3] else None)


def _has_card_on_the_bus() -> bool:
    return any(
        vendor.read_text().strip() == NVIDIA and vendor.with_name("class").read_text().startswith(DISPLAY_CLASS)
        for vendor in PCI_DEVICES.glob("*/vendor")
    )
