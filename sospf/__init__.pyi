# The public API. Type checkers read this file, and so does `__init__.py` at run time.

from .clustering.certification.guarantee import Guarantee as Guarantee, certify_labels as certify_labels
from .clustering.certification.identifiability import Identifiability as Identifiability, certify as certify
from .clustering.estimator import RobustClustering as RobustClustering
from .clustering.result import UnidentifiedError as UnidentifiedError
from .compiler.expectation import PseudoExpectation as PseudoExpectation
from .compiler.objectives import QuadraticForm as QuadraticForm, SquaredMeans as SquaredMeans
from .compiler.passes.block_selection import Passes as Passes
from .compiler.relaxation import Relaxation as Relaxation, relax as relax
from .compiler.relaxation_result import Outcome as Outcome
from .compiler.report import SizeReport as SizeReport
from .derivation.api import DerivedRelaxation as DerivedRelaxation, derive_relaxation as derive_relaxation
from .export.html import to_html as to_html
from .export.latex import to_latex as to_latex
from .export.lean.document import to_lean as to_lean
from .kernel import (
    AlgebraicCounterexample as AlgebraicCounterexample,
    Certificate as Certificate,
    Counterexample as Counterexample,
    Expectation as Expectation,
    Formula as Formula,
    Index as Index,
    InputError as InputError,
    Instance as Instance,
    LimitError as LimitError,
    NoProof as NoProof,
    ProgramDual as ProgramDual,
    Proof as Proof,
    ProofError as ProofError,
    SospfError as SospfError,
    Statement as Statement,
    Symbol as Symbol,
    Term as Term,
    Theorem as Theorem,
    Unbounded as Unbounded,
    rules as rules,
    summation as summation,
)
from .language.checking import CheckResult as CheckResult, check as check
from .language.functions import (
    all_of as all_of,
    any_of as any_of,
    maximum as maximum,
    minimum as minimum,
    negate as negate,
    sqrt as sqrt,
)
from .language.inputs import read_statement as read_statement
from .language.norms import operator_norm as operator_norm
from .language.printing import show as show
from .language.system import System as System
from .language.tensors import (
    Sum as Sum,
    Tensor as Tensor,
    boolean as boolean,
    contract as contract,
    dot as dot,
    exponent as exponent,
    for_all as for_all,
    identity as identity,
    indices as indices,
    norm2 as norm2,
    outer as outer,
    parameter as parameter,
    parameters as parameters,
    symbols_of as symbols_of,
    tensor_power as tensor_power,
    trace as trace,
    variable as variable,
    variables as variables,
)
from .optimization.minimize import Minimum as Minimum, minimize as minimize
from .optimization.sos_program import SosProgram as SosProgram
from .prover.api import prove as prove
from .prover.batch import prove_many as prove_many
from .prover.errors import InconsistencyError as InconsistencyError
from .prover.programs import lie_derivative as lie_derivative
from .prover.result import ProveResult as ProveResult
from .runtime.results import CertifiedResult as CertifiedResult, ResultStatus as ResultStatus
from .sdp.isolation import WorkerCrash as WorkerCrash, stop_workers as stop_workers
from .tactics import Chain as Chain, Lemma as Lemma, StepError as StepError, at as at, save as save
from .tactics.inequalities import (
    am_gm as am_gm,
    cauchy_schwarz as cauchy_schwarz,
    holder as holder,
    jensen as jensen,
    pseudo_cauchy_schwarz as pseudo_cauchy_schwarz,
    pseudo_holder as pseudo_holder,
    term_le_sum as term_le_sum,
    triangle as triangle,
)
from .tactics.instantiate import counterexample as counterexample, example as example, instantiate as instantiate
from .tactics.specialization import specialize as specialize

__version__: str
from .language.calculus import (
    average_over_ball as average_over_ball,
    differentiate as differentiate,
    gradient as gradient,
    hessian as hessian,
    integrate_over_box as integrate_over_box,
    substitute as substitute,
    to_sympy as to_sympy,
)
from .optimization.program_solution import DualResult as DualResult, ProgramSolution as ProgramSolution
