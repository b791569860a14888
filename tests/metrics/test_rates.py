import numpy as np
import pytest
import sklearn.metrics

from jaxtree.metrics import rates


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("average", ["micro", "macro", "weighted"])
def test_batches_match_scikit_learn_where_classes_are_absent(average):
    rows = np.random.default_rng(0).integers(4, size=(12, 2, 5))
    tables = [sklearn.metrics.confusion_matrix(*pair, labels=range(4)) for pair in rows]
    totals = rates.class_totals(np.reshape(tables, (3, 4, 4, 4)))
    for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1"):
        options = {} if "accuracy" in name else {"average": average}
        expected = [getattr(sklearn.metrics, f"{name}_score")(*pair, **options) for pair in rows]
        result = getattr(rates, name)(*totals, **options)
        np.testing.assert_allclose(result, np.reshape(expected, (3, 4)), rtol=1e-12)
