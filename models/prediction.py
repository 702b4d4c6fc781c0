"""Click probabilities for transformed shards, without an export."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from fancycle.core.workspace import Workspace
from fancycle.features.manifest import Shard
from fancycle.models.backends import Learner
from fancycle.models.feed import Feed
from fancycle.models.learning import prepare
from fancycle.models.manifest import Trained


def predict(learner: Learner, feed: Feed, shards: Sequence[Shard]) -> np.ndarray:
    """One score an impression, in the shards' order."""
    scores = np.empty(sum(shard.impressions for shard in shards), np.float32)
    for batch, mask, rows in feed.evaluation(shards):
        scores[rows] = expit(learner.predict(batch)[mask])
    return scores


def predict_part(workspace: Workspace, trained: Trained, shards: Sequence[Shard]) -> np.ndarray:
    """As `predict`, for shards of the features that `trained` was fitted to."""
    features = trained.features.model_copy(update={"moved_rows": {}})
    _, feed, learner = prepare(workspace, features, trained.settings, trained)
    return predict(learner, feed, shards)
