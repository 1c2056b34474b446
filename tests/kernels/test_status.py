import numpy as np

from stedc.arrays import move
from stedc.constants import NOT_FINITE, OVERFLOWED
from stedc.kernels.scaling.status import StatusRule, set_status
from stedc.status import Solution
from tests.support.checks import host


def test_every_thread_reads_info_before_it_is_replaced(cuda, either_order):
    w, info = np.ones((2, 200)), np.array([NOT_FINITE, 0], np.int32)
    solution = Solution(move(w, cuda), None, move(info, cuda))
    w, _, info = set_status(solution, StatusRule(solution.info, only=NOT_FINITE, code=OVERFLOWED))
    assert info.tolist() == [OVERFLOWED, 0]
    assert np.isnan(host(w[0])).all()
    assert (w[1] == 1).all()
