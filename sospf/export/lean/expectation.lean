/-! ## What a pseudo-expectation is

The theorem rests on these definitions, so read them too. Indeterminates are functions on a space `Ω`, as random
variables are. For the usual case, take `Ω = Kⁿ` and its coordinates. -/

/-- The indeterminates, the `g` of the constraints `g ≥ 0`, and the `h` of the constraints `h = 0`. -/
structure System (Ω K : Type u) where
  Indeterminate : (Ω → K) → Prop
  Nonnegative : (Ω → K) → Prop
  Zero : (Ω → K) → Prop

/-- A polynomial in the indeterminates, of at most this degree. -/
inductive System.Polynomial (S : System Ω K) : Nat → (Ω → K) → Prop
  | constant (c : K) : S.Polynomial n fun _ => c
  | indeterminate : S.Indeterminate x → S.Polynomial (n + 1) x
  | add : S.Polynomial n f → S.Polynomial n g → S.Polynomial n fun ω => f ω + g ω
  | mul : S.Polynomial m f → S.Polynomial n g → S.Polynomial (m + n) fun ω => f ω * g ω

/-- A product of any number of the `g`, of at most this degree. -/
inductive System.Product (S : System Ω K) : Nat → (Ω → K) → Prop
  | empty : S.Product 0 fun _ => 1
  | one : S.Nonnegative g → S.Polynomial n g → S.Product n g
  | mul : S.Product m f → S.Product n g → S.Product (m + n) fun ω => f ω * g ω

/-- `E` is a pseudo-expectation of degree `D` that satisfies the system. -/
structure System.PseudoExpectation (S : System Ω K) (D : Nat) (E : (Ω → K) → K) : Prop where
  one : E (fun _ => 1) = 1
  add : S.Polynomial D f → S.Polynomial D g → E (fun ω => f ω + g ω) = E f + E g
  scale (c : K) : S.Polynomial D f → E (fun ω => c * f ω) = c * E f
  nonnegative : S.Polynomial m s → S.Product n g → 2 * m + n ≤ D → 0 ≤ E fun ω => s ω ^ 2 * g ω
  zero : S.Polynomial m q → S.Zero h → S.Polynomial n h → m + n ≤ D → E (fun ω => q ω * h ω) = 0

/-- Evaluation at a point that meets the constraints is one, of every degree. -/
theorem System.evaluation (S : System Ω K) (D : Nat) (ω : Ω) (inequalities : ∀ g, S.Nonnegative g → 0 ≤ g ω)
    (equations : ∀ h, S.Zero h → h ω = 0) : S.PseudoExpectation D fun f => f ω where
  one := rfl
  add _ _ := rfl
  scale _ _ := rfl
  nonnegative _ product _ := OrderedRing.mul_nonneg OrderedRing.sq_nonneg <|
    product.rec (Preorder.le_of_lt OrderedRing.zero_lt_one) (fun given _ => inequalities _ given)
      fun _ _ => OrderedRing.mul_nonneg
  zero _ given _ _ := (congrArg _ (equations _ given)).trans (Semiring.mul_zero _)
