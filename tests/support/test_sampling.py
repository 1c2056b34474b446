from itertools import combinations, product

from tests.support.sampling import covering_pairs


def test_every_pair_is_covered_by_far_fewer_cases():
    cases = [dict(zip("abcd", x, strict=True)) for x in product(range(4), "xyz", "uv", "ijk")]
    kept = [cases[i] for i in covering_pairs(cases)]
    assert len(kept) < len(cases) / 4
    for x, y in combinations("abcd", 2):
        assert {(case[x], case[y]) for case in kept} == {(case[x], case[y]) for case in cases}
