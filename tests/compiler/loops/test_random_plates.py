import pytest
from random_plates import assert_loops_agree


@pytest.mark.parametrize("seed", range(25))
def test_random_loops(seed):
    assert_loops_agree(seed)
