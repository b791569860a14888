"""Files of several outputs, and of quantiles."""

import numpy as np
import pytest

from jaxtree.storage import ModelFileError, load, save
from tests.several_outputs import NAMES, X, fitted
from tests.storage.test_damage import rewrite


@pytest.mark.parametrize("name", NAMES)
def test_a_model_comes_back_whole(name, tmp_path):
    save(model := fitted(name), tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert loaded.output_names_ == model.output_names_
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    for kept in "oob_prediction_", "oob_decision_function_":
        np.testing.assert_array_equal(getattr(loaded, kept, 0), getattr(model, kept, 0))
    if "classes" in name:
        assert [own.dtype for own in loaded.classes_] == [own.dtype for own in model.classes_]
        assert getattr(loaded, "estimators_", [loaded])[0].tree_.class_counts == (3, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda parts: parts.update(output_names=["a", "a"]), "outputs lack distinct names"),
        (lambda parts: parts.update(output_names=None), "'classes' has the wrong type"),
        (lambda parts: parts["output_names"].append("more"), "classes of each output"),
        (lambda parts: parts["classes"][0].fill(0), "classes are not distinct"),
        (lambda parts: parts.update(cost_matrix=np.eye(2)), "costs or an order"),
        (lambda parts: parts["tree"]["value"].fill(1), "class that does not exist"),
        (lambda parts: parts["tree"].update(value=parts["tree"]["value"][:, 0]), "wrong type"),
    ],
)
def test_outputs_that_do_not_fit_together_are_refused(change, message, tmp_path):
    save(fitted("classes"), path := tmp_path / "model")
    rewrite(path, change)
    with pytest.raises(ModelFileError, match=message):
        load(path)
