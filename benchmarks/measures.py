"""Times Sm, Em, wFm and MAE at 1024×1024 on one core beside PySODMetrics, and compares the values.

PySODMetrics pins NumPy, so it lives in an environment of its own:

    python -m venv /tmp/peer && /tmp/peer/bin/pip install pysodmetrics==1.6.2
    python benchmarks/measures.py /tmp/peer/bin/python
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

SIZE = 1024
TOLERANCE = 1e-6


def draw_cases() -> dict[str, np.ndarray]:
    """Each case stacks a map and its mask. Our time grows with the object's extent and the length of its edge."""
    rng = np.random.default_rng(0)

    def blobs(across: int) -> np.ndarray:
        return cv2.resize(rng.standard_normal((across, across)), (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)

    radius = np.hypot(*np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j])
    fields = {
        "small object": 8 * (0.15 - radius) + 0.2 * blobs(24),
        "large object": 8 * (0.65 - radius) + 0.5 * blobs(12),
        "objects all over": blobs(10) - 0.5,
        "specks all over": blobs(96) - 1,
    }
    cases = {}
    for name, field in fields.items():
        logits = 4 * field + blobs(32) + 0.5 * blobs(SIZE)
        cases[name] = np.stack([np.rint(255 / (1 + np.exp(-logits))), 255 * (field > 0)]).astype(np.uint8)
    return cases


def score_ours(levels: np.ndarray, mask: np.ndarray) -> list[float]:
    # Each side has only its own package.
    from sam_isa_plugins.measures.comparison import Comparison
    from sam_isa_plugins.measures.table import FOREGROUND_MEASURES

    comparison = Comparison(levels, mask)
    return [FOREGROUND_MEASURES[name].of_image(comparison) for name in ("Sm", "Em", "wFm", "MAE")]


def score_peer(levels: np.ndarray, mask: np.ndarray) -> list[float]:
    import py_sod_metrics as peer

    results = {}
    for measure in (peer.Smeasure(), peer.Emeasure(), peer.WeightedFmeasure(), peer.MAE()):
        measure.step(levels, mask)
        results |= measure.get_results()
    return [float(value) for value in (results["sm"], results["em"]["curve"].mean(), results["wfm"], results["mae"])]


def time_side(side: str, cases_file: str, repeats: str) -> None:
    cv2.setNumThreads(1)
    score = score_ours if side == "ours" else score_peer
    results = {}
    for name, (levels, mask) in np.load(cases_file).items():
        values, seconds = score(levels, mask), []
        for _ in range(int(repeats)):
            start = time.process_time()
            score(levels, mask)
            seconds.append(time.process_time() - start)
        results[name] = float(np.median(seconds)), values
    print(json.dumps(results))


def run_side(python: str, side: str, cases_file: Path, repeats: int) -> dict[str, tuple[float, list[float]]]:
    command = [python, __file__, "--side", side, str(cases_file), str(repeats)]
    one_thread = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    return json.loads(subprocess.run(command, env=one_thread, check=True, stdout=subprocess.PIPE).stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer_python", help="an interpreter that has PySODMetrics")
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases_file = Path(folder, "cases.npz")
        np.savez(cases_file, **draw_cases())
        ours = run_side(sys.executable, "ours", cases_file, args.repeats)
        theirs = run_side(args.peer_python, "peer", cases_file, args.repeats)
    print(f"{'mask':<18}{'PySODMetrics':>14}{'ours':>10}{'ratio':>8}{'largest difference':>20}")
    differences = []
    for name, (seconds, values) in ours.items():
        peer_seconds, peer_values = theirs[name]
        differences.append(np.abs(np.subtract(values, peer_values)).max())
        times = f"{1000 * peer_seconds:>11.1f} ms{1000 * seconds:>7.1f} ms{peer_seconds / seconds:>7.1f}×"
        print(f"{name:<18}{times}{differences[-1]:>20.0e}")
    return 0 if np.max(differences) <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(time_side(*sys.argv[2:]) if sys.argv[1:2] == ["--side"] else main())
