"""The scores of distance estimates."""

import numpy as np

OCCLUSION_BINS = ((0.0, 0.3), (0.3, 0.5), (0.5, 0.75), (0.75, 1.0))
RANGE_BINS = ((0, 10), (10, 20), (20, 30), (30, 100))  # metres
MAX_SCORED_METRES = 70.0  # as in the paper
NINETY_PERCENT = 1.645  # deviations


def score_distances(
    estimates: np.ndarray, deviations: np.ndarray, truth: np.ndarray, visibility: np.ndarray | None = None
) -> dict[str, float]:
    """All are (N,). Shares are in percent and errors in metres. Unknown distances and empty bins are left out."""
    visibility = np.full(len(truth), np.nan) if visibility is None else visibility
    estimates, deviations, truth, visibility = (
        values[truth > 0] for values in (estimates, deviations, truth, visibility)
    )
    errors = np.abs(estimates - truth)
    terms = {
        "delta<1.25": 100.0 * ((estimates < 1.25 * truth) & (truth < 1.25 * estimates)),
        "RMSE": errors**2,
        "AbsRel": errors / truth,
        **{f"ALP@{limit:g}m": 100.0 * (errors < limit) for limit in (0.5, 1, 2)},
        "ALE": errors,
        **{f"ALE@{low}-{high}m": errors[(truth >= low) & (truth < high)] for low, high in RANGE_BINS},
        **{
            f"ALOE@{low:g}-{high:g}": errors[(1 - visibility >= low) & (1 - visibility < high)]
            for low, high in OCCLUSION_BINS
        },
        "coverage@90": 100.0 * (errors <= NINETY_PERCENT * deviations),
    }
    return {
        name: float(values.mean() ** (0.5 if name == "RMSE" else 1)) for name, values in terms.items() if len(values)
    }
