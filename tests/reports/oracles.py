import numpy as np


def pairwise_auc(clicked, scores):
    clicked, scores = np.asarray(clicked, bool), np.asarray(scores, float)
    return np.mean(np.sign(scores[clicked, None] - scores[~clicked])) / 2 + 0.5


def looped_gauc(clicked, scores, groups):
    each = (groups == group for group in np.unique(groups))
    judged = [rows for rows in each if 0 < clicked[rows].sum() < rows.sum()]
    aucs = [pairwise_auc(clicked[rows], scores[rows]) for rows in judged]
    return np.average(aucs, weights=[rows.sum() for rows in judged])
