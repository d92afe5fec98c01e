"""`EpisodeVectorizer` counts as `features` does, and keeps scikit-learn's conventions."""

import pickle
import random
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from logs import log_of
from scipy import sparse
from simulated_cases import WINDOWS, simulated_cases
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import epimine
from epimine.sklearn import EpisodeVectorizer

EVENTS, LABELS = simulated_cases(0, "delay", groups=60, wrong_labels=0.15, noise="CD")
GROUPS = sorted(LABELS)
PAIRS = [[(time, name) for group, time, name in EVENTS if group == each] for each in GROUPS]
Y = [LABELS[group] for group in GROUPS]


def ordered(orders, count=30):
    rng = random.Random(0)
    labels = list(orders) * count
    return [[*rng.choices("xy", k=2), *order, *rng.choices("xy", k=2)] for order in labels], labels


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_transformers_unfitted",
    ],
)
def test_the_checks_of_scikit_learn_that_need_no_table_of_numbers(check):
    getattr(estimator_checks, check)("EpisodeVectorizer", EpisodeVectorizer())


@pytest.mark.parametrize(("measure", "y"), [("groups", Y), ("minimal", Y), ("head", Y), ("disjoint", None)])
def test_its_columns_are_those_of_features(measure, y):
    vectorizer = EpisodeVectorizer(WINDOWS, 12, measure=measure, n_jobs=2)
    before = vectorizer.get_params()
    matrix = vectorizer.fit_transform(iter(PAIRS), y)
    table = epimine.features(log_of(EVENTS), vectorizer.episodes_, window=WINDOWS, measure=measure)
    assert sparse.issparse(matrix)
    assert 1 < matrix.shape[1] <= 12
    assert matrix.toarray().tolist() == table[vectorizer.get_feature_names_out().tolist()].to_numpy().tolist()
    assert vectorizer.get_params() == before
    for other in (pickle.loads(pickle.dumps(vectorizer)), clone(vectorizer).set_params(n_jobs=None).fit(PAIRS, y)):
        assert (other.transform(PAIRS) != matrix).nnz == 0


def test_it_chooses_the_contrast_first_and_then_what_is_not_significant():
    names = EpisodeVectorizer(WINDOWS, 5).fit(PAIRS, Y).get_feature_names_out()
    assert (names[0], len(names), names.dtype) == ("A -> B @ 10", 5, object)


def test_without_classes_it_takes_the_most_frequent_closed_episodes():
    closed = epimine.mine(log_of(EVENTS), window="inf", measure="groups", keep="closed", max_size=3, top=7)
    assert EpisodeVectorizer(top=7).fit(PAIRS).episodes_ == closed["episode"].to_list()
    assert EpisodeVectorizer().fit([["A", "B"]] * 4, [0, 1, 0, 1]).episodes_ == ["A -> B"]


def test_each_of_several_classes_is_taken_against_the_rest():
    samples, y = ordered(["ABC", "BCA", "CAB"])
    model = make_pipeline(EpisodeVectorizer(top=3), RandomForestClassifier(5, random_state=0))
    assert cross_val_score(model, samples, y, cv=2).tolist() == [1, 1]


def test_a_row_depends_on_its_own_sample_alone():
    start = datetime(2026, 1, 1)
    quick, slow = ([(start, "A"), (start + timedelta(milliseconds=delay), "B")] for delay in (200, 1000))
    vectorizer = EpisodeVectorizer("500ms").fit([quick, slow] * 10, [1, 0] * 10)
    samples = [slow, [], quick, [(start, "never seen")], *[slow] * 8, quick]
    expected = [[int(sample is quick)] for sample in samples]
    assert vectorizer.transform(samples).toarray().tolist() == expected
    assert [vectorizer.transform([sample]).toarray()[0].tolist() for sample in samples] == expected
    assert vectorizer.transform([]).shape == (0, 1)


def test_samples_may_be_arrays_of_numbers_or_a_column_of_a_table():
    numbers, y = np.array([[1, 2], [2, 1]] * 10), [1, 0] * 10
    assert EpisodeVectorizer().fit(numbers, y).episodes_ == ["1 -> 2"]
    assert EpisodeVectorizer().fit([[(1, 1), (1.5, 2)], [(2, 1), (1, 2)]] * 10, y).episodes_ == ["1 -> 2"]
    table = pd.DataFrame({"steps": numbers.tolist(), "age": range(20)})
    joined = make_column_transformer((EpisodeVectorizer(), "steps"), remainder="passthrough").fit(table, y)
    assert joined.get_feature_names_out().tolist() == ["episodevectorizer__1 -> 2", "remainder__age"]


def test_a_search_of_parameters_in_other_processes():
    model = make_pipeline(EpisodeVectorizer(top=2, max_size=2), LogisticRegression())
    with parallel_config(idle_worker_timeout=1, backend="loky"):
        found = GridSearchCV(model, {"episodevectorizer__window": [10, "inf"]}, cv=2, n_jobs=2).fit(PAIRS, Y)
    assert found.best_params_ == {"episodevectorizer__window": 10}


@pytest.mark.parametrize(
    ("options", "samples", "y", "cause"),
    [
        ({}, ["AB", "BA"], None, "sample 0 is a str. Split"),
        ({}, [["A"], None], None, "sample 1 is a NoneType"),
        ({}, pd.DataFrame({"a": [["A"]]}), None, "not a DataFrame"),
        ({}, [["A", (1, "B")]], None, "of the same kind"),
        ({}, [[(1, "A", "B")]], None, "pairs"),
        ({}, [["A"], ["B", None]], None, "sample 1 has an event without"),
        ({}, [[("A", 1)]], None, "'A'"),
        ({}, [[], []], None, "no events"),
        ({}, [["A"], ["B"]], [1, 1], "only one class"),
        ({}, [["A"], ["B"]], [1], "inconsistent numbers"),
        ({}, [["A"], ["B"]], [0.5, 0.7], "continuous"),
        ({"top": 0}, [["A"]], None, "top= must be"),
        ({"window": "5m"}, [["A"]], None, "has a unit"),
        ({"measure": "windows"}, [["A"]], None, "no windows to count"),
    ],
)
def test_mistakes_are_value_errors(options, samples, y, cause):
    with pytest.raises(ValueError, match=cause):
        EpisodeVectorizer(**options).fit(samples, y)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        EpisodeVectorizer().get_feature_names_out()


def test_the_extra_is_named_where_it_is_missing():
    program = "import sys; sys.modules['sklearn'] = None; import epimine; epimine.sklearn"
    assert "epimine[sklearn]" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
