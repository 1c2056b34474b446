"""Hartree-Fock in pyscf, with stedc as its eigensolver, in a basis that is nearly dependent.

Give the argument `cuda` to solve on the GPU.
"""

import sys
from typing import Any

from pyscf import gto, scf

import stedc


def hydrogen_chain(atoms: int = 10, spacing: float = 0.6) -> Any:
    """Diffuse functions on atoms this close, in Å, give the overlap a condition of 2e13."""
    positions = [("H", (0, 0, spacing * i)) for i in range(atoms)]
    return gto.M(atom=positions, basis="aug-cc-pvdz", verbose=0)


def with_stedc(field: Any, device: str, drop: bool = True) -> Any:
    """Give an RHF or RKS object our eigensolver. Its overlap is factored once, here."""
    overlap = field.get_ovlp()
    # pyscf's threshold is absolute, and `rcond` is beside the largest eigenvalue.
    rcond = scf.hf.overlap_zero_eigenvalue_threshold / stedc.eigvalsh(overlap)[-1]
    factor = stedc.factor(overlap, rcond=rcond if drop else None, device=device).check()
    kept = 0, int(factor.rank) - 1

    def eig(fock: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        """pyscf also passes the overlap, and its own basis as `x=`. The factor stands for both."""
        return stedc.eigh(fock, factor, subset_by_index=kept, device=device)

    field.eig = eig
    return field


def main(device: str) -> None:
    molecule = hydrogen_chain()
    field = with_stedc(scf.RHF(molecule), device).run()
    print(f"{len(field.mo_energy)} of {molecule.nao} orbitals, energy {field.e_tot:.10f} hartree")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "cpu")
