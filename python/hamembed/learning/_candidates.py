"""The settings that the search tries."""

import math
from typing import Any


def default_candidates(n_rows: int, n_features: int, n_classes: int) -> list[dict[str, Any]]:
    root = math.sqrt(n_features)
    return [
        {"n_layers": 2, "n_qubits": 16},
        {"n_layers": 2, "n_qubits": 16, "frequency_scale": 1 / root, "input_noise": 0.0},
    ]
