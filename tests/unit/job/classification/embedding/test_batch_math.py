import numpy as np

from job.classification.embedding.batch_math import ExactMatrix, RowGroups
from job.classification.embedding.batching import BATCH_CHARACTERS, map_texts, split_batches
from shared.analytics.vectors import normalize_vectors

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(0, 5, (1536, 70)).astype(np.float32)
VECTORS = normalize_vectors(RANDOM.normal(size=(37, 1536)).astype(np.float32))


def test_exact_matrix_product_is_independent_of_row_count():
    matrix = ExactMatrix(MATRIX)
    individual_products = [matrix.multiply_rows(vector[None])[0] for vector in VECTORS]
    assert np.array_equal(matrix.multiply_rows(VECTORS), individual_products)


def test_exact_matrix_product_is_within_one_percent():
    expected = VECTORS @ MATRIX
    assert (ExactMatrix(MATRIX).multiply_rows(VECTORS) - expected).std() < 0.01 * expected.std()


def test_row_groups_reduce_each_group():
    groups, values = RowGroups([1, 3]), np.array([[5], [1], [4], [1]], np.float32)
    assert groups.compute_maxima(values).tolist() == [[5], [4]]
    assert groups.compute_means(values).tolist() == [[5], [2]]


def test_split_batches_bounds_batch_size():
    batches = split_batches(["x" * 1000] * 500)
    assert max(map(len, batches)) <= BATCH_CHARACTERS // 1000 + 1


def test_map_texts_preserves_order():
    texts = [str(number) * (number % 900) for number in range(1000)]
    assert map_texts(list, texts) == texts


def test_map_texts_accepts_no_texts():
    assert map_texts(list, []) == []
