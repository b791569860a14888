import copy
import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, ParameterGrid, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxtree as jt
from tests.reference import assert_same_tree
from tests.tables import boston, mixed_table, numeric_table

# scikit-learn's own forests fail these too.
DRAWN_BY_WEIGHT = {
    f"check_sample_weight_equivalence_on_{kind}_data": "weights are chances of being drawn"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [
        jt.DecisionTreeClassifier(),
        jt.DecisionTreeRegressor(),
        jt.DecisionTreeClassifierCV(),
        jt.DecisionTreeRegressorCV(),
        jt.KNeighborsClassifier(),
        jt.KNeighborsClassifierCV(),
        jt.RandomForestClassifier(5),
        jt.RandomForestRegressor(5),
        jt.ExtraTreesClassifier(5),
        jt.ExtraTreesRegressor(5),
    ],
    expected_failed_checks=lambda model: DRAWN_BY_WEIGHT if getattr(model, "bootstrap", 0) else {},
)
@pytest.mark.thorough
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "tree", [jt.DecisionTreeClassifier(max_depth=3), jt.DecisionTreeClassifierCV(cv=3)]
)
@pytest.mark.thorough_after(1)
def test_trees_work_inside_other_estimators(tree):
    X, y = numeric_table(0)
    y = (X[:, 0] > 0) ^ (np.arange(len(y)) % 10 == 0)
    for model in (
        make_pipeline(StandardScaler(), tree),
        BaggingClassifier(tree, n_estimators=3, random_state=0),
        AdaBoostClassifier(tree, n_estimators=3, random_state=0),
        GridSearchCV(tree, {"min_samples_leaf": [5, 20]}, cv=2),
    ):
        assert cross_val_score(model, X, y, cv=2).min() > 0.75
    importances = permutation_importance(clone(tree).fit(X, y), X, y, random_state=0)
    assert importances.importances_mean.argmax() == 0


def test_a_model_with_a_mesh_is_cloned_copied_and_pickled():
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("x",))
    X, y = numeric_table(0)
    model = jt.DecisionTreeClassifier(mesh=mesh).fit(X, y)
    assert clone(model).mesh is copy.deepcopy(model).mesh is model.mesh is mesh
    restored = pickle.loads(pickle.dumps(model))
    assert restored.mesh is None and (restored.predict(X) == y).all()


def test_results_do_not_depend_on_the_users_x64_setting():
    X, y, weight = mixed_table(0, class_count=0)
    plain = jt.DecisionTreeRegressor().fit(X, y, weight)
    assert not jax.config.jax_enable_x64
    with jax.enable_x64(True):
        assert_same_tree(plain.tree_, jt.DecisionTreeRegressor().fit(X, y, weight).tree_)


@pytest.mark.thorough
def test_more_rows_or_other_parameters_compile_nothing(caplog):
    X, y = boston()
    jt.DecisionTreeRegressorCV(np.linspace(0, 20, 20), cv=10).fit(X[:379], y[:379]).predict(X)
    with jax.log_compiles():
        jt.DecisionTreeRegressorCV(max_depth=6, min_samples_leaf=0.01).fit(X, y).predict(X[:9])
        grid = {"max_depth": [2, 9, None], "min_samples_leaf": [1, 5]}
        for parameters in ParameterGrid(grid):
            jt.DecisionTreeRegressor(**parameters, ccp_alpha=0.1).fit(X, y)
        assert not caplog.records
        jax.jit(lambda x: x + 1)(np.ones(3))
    assert caplog.records


@pytest.mark.thorough
def test_importing_loads_no_heavy_optional_library():
    program = "import sys, jaxtree; print({'matplotlib', 'duckdb', 'optax'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
