/-! ## Plain sum-of-squares proofs with their degrees, and how Ẽ is applied to them -/

namespace System
variable {Ω : Type u} {S : System Ω K} {f g k : Ω → K} {m n : Nat}

theorem Polynomial.congr (h : S.Polynomial n f) (same : ∀ ω, k ω = f ω) : S.Polynomial n k := funext same ▸ h

theorem Polynomial.mono (h : S.Polynomial m f) (le : m ≤ n) : S.Polynomial n f := by
  obtain ⟨more, rfl⟩ := Nat.exists_eq_add_of_le le
  exact (h.mul (.constant 1)).congr fun _ => (Semiring.mul_one _).symm

theorem Polynomial.scale (h : S.Polynomial n f) (c : K) : S.Polynomial n fun ω => c * f ω :=
  (h.mul (.constant (n := 0) c)).congr fun _ => CommSemiring.mul_comm ..

theorem Polynomial.pow (h : S.Polynomial n f) : ∀ e : Nat, S.Polynomial (n * e) fun ω => f ω ^ e
  | 0 => (Polynomial.constant 1).congr fun _ => Semiring.pow_zero _
  | e + 1 => ((h.pow e).mul h).congr fun _ => Semiring.pow_succ ..

theorem Product.polynomial (h : S.Product n f) : S.Polynomial n f := h.rec (.constant 1) (fun _ => id) fun _ _ => .mul

/-- A sum of multiples of the equations. -/
inductive Ideal (S : System Ω K) (n : Nat) : (Ω → K) → Prop
  | zero {k : Ω → K} : (∀ ω, k ω = 0) → S.Ideal n k
  | term {a b} {q h k : Ω → K} : S.Polynomial a q → S.Zero h → S.Polynomial b h → a + b ≤ n →
      (∀ ω, k ω = q ω * h ω) → S.Ideal n k
  | add {f g k : Ω → K} : S.Ideal n f → S.Ideal n g → (∀ ω, k ω = f ω + g ω) → S.Ideal n k

/-- Such a sum, plus squares times products of the inequalities. -/
inductive Cone (S : System Ω K) (n : Nat) : (Ω → K) → Prop
  | ideal {k : Ω → K} : S.Ideal n k → S.Cone n k
  | term {a b} {s g k : Ω → K} {c : K} : 0 ≤ c → S.Polynomial a s → S.Product b g → 2 * a + b ≤ n →
      (∀ ω, k ω = c * (s ω ^ 2 * g ω)) → S.Cone n k
  | add {f g k : Ω → K} : S.Cone n f → S.Cone n g → (∀ ω, k ω = f ω + g ω) → S.Cone n k

theorem Ideal.polynomial (h : S.Ideal n f) : S.Polynomial n f :=
  h.rec (Polynomial.constant 0).congr (fun q _ h le => ((q.mul h).mono le).congr) fun _ _ same f g => (f.add g).congr same

theorem Product.square (hs : S.Polynomial a s) (hg : S.Product b g) (le : 2 * a + b ≤ n) :
    S.Polynomial n fun ω => s ω ^ 2 * g ω := ((hs.pow 2).mul hg.polynomial).mono (by omega)

theorem Cone.polynomial (h : S.Cone n f) : S.Polynomial n f :=
  h.rec Ideal.polynomial (fun _ s g le => ((g.square s le).scale _).congr) fun _ _ same f g => (f.add g).congr same

theorem Ideal.mul (hf : S.Ideal a f) (hg : S.Polynomial b g) (le : a + b ≤ n) (same : ∀ ω, k ω = f ω * g ω) :
    S.Ideal n k := by
  induction hf generalizing k with
  | zero e => exact .zero fun ω => by rw [same, e, Semiring.zero_mul]
  | term q given h _ e => exact .term (q.mul hg) given h (by omega) fun ω => by rw [same, e]; grobner
  | add _ _ e first second =>
    exact .add (first fun _ => rfl) (second fun _ => rfl) fun ω => by rw [same, e, Semiring.right_distrib]

theorem Cone.mul (hf : S.Cone a f) (hg : S.Cone b g) (le : a + b ≤ n) (same : ∀ ω, k ω = f ω * g ω) : S.Cone n k := by
  induction hf generalizing k with
  | ideal h => exact .ideal (h.mul hg.polynomial le same)
  | add _ _ e first second =>
    exact .add (first fun _ => rfl) (second fun _ => rfl) fun ω => by rw [same, e, Semiring.right_distrib]
  | term c s p within e => induction hg generalizing k with
    | ideal h =>
      exact .ideal (h.mul (Cone.term c s p within e).polynomial (by omega) fun ω => by rw [same, CommSemiring.mul_comm])
    | add _ _ e first second =>
      exact .add (first fun _ => rfl) (second fun _ => rfl) fun ω => by rw [same, e, Semiring.left_distrib]
    | term c' s' p' _ e' =>
      exact .term (OrderedRing.mul_nonneg c c') (s.mul s') (p.mul p') (by omega) fun ω => by rw [same, e, e']; grobner

theorem Cone.constant {c : K} (h : 0 ≤ c) : S.Cone n fun _ => c :=
  .term h (.constant (n := 0) 1) .empty (Nat.zero_le _) fun _ => by grobner

/-- There is an identity of this degree for `f ≥ 0` or `f = 0`. A strict inequality counts as a weak one. -/
def Proves (S : System Ω K) (n : Nat) (r : Rel) (f : Ω → K) : Prop := r.rec (S.Cone n f) (S.Cone n f) (S.Ideal n f)

theorem Proves.cone : ∀ {r}, S.Proves n r f → S.Cone n f
  | .ge, h | .gt, h => h
  | .eq, h => .ideal h

theorem Proves.mul {r s} (hf : S.Proves a r f) (hg : S.Proves b s g) (le : a + b ≤ n) (same : ∀ ω, k ω = f ω * g ω) :
    S.Proves n (r.mul s) k := by
  cases r <;> cases s <;> first
    | exact hf.cone.mul hg.cone le same
    | exact Ideal.mul hf hg.cone.polynomial le same
    | exact Ideal.mul hg hf.cone.polynomial (Nat.add_comm a b ▸ le) fun ω => (same ω).trans (CommSemiring.mul_comm ..)

theorem Proves.scale {r} {c : K} (h : S.Proves m r f) (positive : 0 ≤ c) (le : m ≤ n) (same : ∀ ω, k ω = c * f ω) :
    S.Proves n r k := Proves.mul (r := .gt) (Cone.constant (n := 0) positive) h (by omega) same

theorem Proves.mono {r} (h : S.Proves m r f) (le : m ≤ n) (same : ∀ ω, k ω = f ω) : S.Proves n r k :=
  h.scale (Preorder.le_of_lt OrderedRing.zero_lt_one) le fun ω => by rw [same, Semiring.one_mul]

variable {D : Nat} {E : (Ω → K) → K} (hE : S.PseudoExpectation D E)
include hE

theorem Ideal.expect (h : S.Ideal D f) : E f = 0 := by
  induction h with
  | zero e =>
    have := hE.scale 0 (.constant 0)
    simp only [Semiring.zero_mul] at this
    exact funext e ▸ this
  | term q given h le e => exact funext e ▸ hE.zero q given h le
  | add f g e first second => rw [funext e, hE.add f.polynomial g.polynomial, first, second, Semiring.add_zero]

theorem Cone.expect (h : S.Cone D f) : 0 ≤ E f := by
  induction h with
  | ideal h => exact h.expect hE ▸ le_refl _
  | term c s g le e => rw [funext e, hE.scale _ (g.square s le)]; exact OrderedRing.mul_nonneg c (hE.nonnegative s g le)
  | add f g e first second =>
    rw [funext e, hE.add f.polynomial g.polynomial]; exact Rel.holds_add (r := .ge) (s := .ge) first second

end System

/-- The variables below `m` are the indeterminates of an Ẽ of degree `D`. -/
structure Frame (K : Type u) [Field K] [LE K] (m D : Nat) where
  {Ω : Type u}
  {S : System Ω K}
  {E : (Ω → K) → K}
  xs : List (Ω → K)
  indeterminates : ∀ x ∈ xs, S.Indeterminate x
  valid : S.PseudoExpectation D E

/-- The variable `firstMoment + j` is Ẽ of the monomial whose exponents are the digits of `j` in base `D + 1`. -/
def firstMoment : Nat := 1000000000

namespace Expr

noncomputable def monomial (m D : Nat) : Nat → Expr :=
  m.rec (fun _ => num 1) fun i rest j => (j.mod D.succ).rec (rest (j.div D.succ)) fun e _ =>
    mul (pow (var i) e.succ) (rest (j.div D.succ))

noncomputable def moment (j : Nat) : Expr := (j.beq 0).rec (var (firstMoment.add j)) (num 1)

noncomputable def isParametric (m : Nat) (e : Expr) : Bool :=
  e.rec (fun _ => true) m.ble (fun _ a => a) (fun _ _ => and) (fun _ _ => and) (fun _ _ => and) (fun _ _ a => a)
    (fun _ _ a => a) fun _ _ => and

/-- More than `D` if an indeterminate is in a denominator. -/
noncomputable def degree (m D : Nat) (e : Expr) : Nat :=
  e.rec (fun _ => 0) (fun i => (m.ble i).rec 1 0) (fun _ a => a) (fun _ _ => Nat.max) (fun _ _ => Nat.max)
    (fun _ _ => Nat.add) (fun _ n a => a.mul n) (fun _ _ a => a) fun _ y a _ => (y.isParametric m).rec D.succ a

end Expr

/-- A sum of coefficients times monomials. -/
inductive Linear where
  | part (c : Expr) (j : Nat)
  | add (a b : Linear)

noncomputable def Linear.on (l : Linear) (f : Nat → Expr) : Expr := l.rec (fun c j => .mul c (f j)) fun _ _ => .add

noncomputable def Linear.fits (m D : Nat) (l : Linear) : Bool :=
  l.rec (fun c j => c.isParametric m && ((Expr.monomial m D j).degree m D).ble D) fun _ _ => and

noncomputable def Linear.expands (m D : Nat) (l : Linear) (e : Expr) : Bool :=
  l.fits m D && (e.sub (l.on (.monomial m D))).isZero

/-- A side of a statement. `expect k body l rest` is `rest` with Ẽ[body] for the variable `k`, and `l` expands `body`. -/
inductive Side where
  | plain (e : Expr)
  | expect (k : Nat) (body : Side) (l : Linear) (rest : Side)

noncomputable def Side.inMoments (s : Side) : Expr :=
  s.rec id fun k _ l _ _ rest => rest.subst (table [(k, l.on .moment)] .var)

noncomputable def Side.fits (m D : Nat) (s : Side) : Bool :=
  s.rec (fun _ => true) fun k body l _ a b => k.blt firstMoment && l.expands m D body.inMoments && a && b

namespace Frame
variable {m D : Nat} (F : Frame K m D) {ρ : Nat → K}

noncomputable def point (ρ : Nat → K) (ω : F.Ω) (i : Nat) : K := (m.ble i).rec (F.xs.getD i (fun _ => 0) ω) (ρ i)

noncomputable def function (ρ : Nat → K) (e : Expr) (ω : F.Ω) : K := e.eval (F.point ρ ω)

noncomputable def moments (i : Nat) : K := F.E (F.function (fun _ => 0) (.monomial m D (i - firstMoment)))

noncomputable def value (s : Side) : (Nat → K) → K :=
  s.rec (fun e ρ => e.eval ρ) fun k _ _ _ body rest ρ => rest (table [(k, F.E fun ω => body (F.point ρ ω))] ρ)

def HasMoments (ρ : Nat → K) : Prop := m ≤ firstMoment ∧ ∀ i, firstMoment ≤ i → ρ i = F.moments i

theorem hasMoments (ok : m ≤ firstMoment := by decide +kernel) : F.HasMoments F.moments := ⟨ok, fun _ _ => rfl⟩

theorem function_parametric {e : Expr} (h : e.isParametric m = true) (ω) : F.function ρ e ω = e.eval ρ := by
  have two {a b : Bool} := (@Bool.and_eq_true_iff a b).1
  induction e with
  | num => rfl
  | var i => exact congrArg (Bool.rec _ _ : Bool → K) h
  | neg _ a => exact congrArg (-·) (a h)
  | add _ _ a b => exact Expr.both HAdd.hAdd (a (two h).1) (b (two h).2)
  | sub _ _ a b => exact Expr.both HSub.hSub (a (two h).1) (b (two h).2)
  | mul _ _ a b => exact Expr.both HMul.hMul (a (two h).1) (b (two h).2)
  | pow _ n a => exact congrArg (· ^ n) (a h)
  | over _ n a => exact congrArg (· / OfNat.ofNat n) (a h)
  | div _ _ a b => exact Expr.both HDiv.hDiv (a (two h).1) (b (two h).2)

theorem polynomial_degree (e : Expr) (le : e.degree m D ≤ D) : F.S.Polynomial (e.degree m D) (F.function ρ e) := by
  have left {a b : Nat} := Nat.le_max_left a b
  have right {a b : Nat} := Nat.le_max_right a b
  induction e with
  | num n => exact .constant _
  | var i =>
    show F.S.Polynomial ((m.ble i).rec 1 0) fun ω => (m.ble i).rec (F.xs.getD i (fun _ => 0) ω) (ρ i)
    cases m.ble i
    · rw [List.getD_eq_getElem?_getD]
      cases found : F.xs[i]?
      · exact .constant 0
      · exact .indeterminate (F.indeterminates _ (List.mem_of_getElem? found))
    · exact .constant _
  | neg _ a => exact ((a le).scale (-1)).congr fun _ => Ring.neg_eq_neg_one_mul _
  | add _ _ a b => exact .add ((a (Nat.le_trans left le)).mono left) ((b (Nat.le_trans right le)).mono right)
  | sub _ _ a b =>
    refine (((a (Nat.le_trans left le)).mono left).add (((b (Nat.le_trans right le)).mono right).scale (-1))).congr ?_
    exact fun _ => (Ring.sub_eq_add_neg ..).trans (congrArg _ (Ring.neg_eq_neg_one_mul _))
  | mul _ _ a b => exact .mul (a (Nat.le_trans (Nat.le_add_right ..) le)) (b (Nat.le_trans (Nat.le_add_left ..) le))
  | pow _ n a => cases n with
    | zero => exact (System.Polynomial.constant 1).congr fun _ => Semiring.pow_zero _
    | succ n => exact (a (Nat.le_trans (Nat.le_mul_of_pos_right _ n.succ_pos) le)).pow _
  | over _ n a => exact ((a le).mul (.constant (n := 0) _)).congr fun _ => Field.div_eq_mul_inv ..
  | div x y a _ =>
    change (y.isParametric m).rec D.succ (x.degree m D) ≤ D at le
    show F.S.Polynomial ((y.isParametric m).rec D.succ (x.degree m D)) fun ω => F.function ρ x ω / F.function ρ y ω
    cases constant : y.isParametric m <;> rw [constant] at le
    · exact absurd le (Nat.not_succ_le_self D)
    · exact ((a le).mul (.constant (n := 0) (y.eval ρ)⁻¹)).congr fun ω => by
        rw [F.function_parametric constant, Field.div_eq_mul_inv]

theorem polynomial (ρ : Nat → K) (e : Expr) (ok : (e.degree m D).ble D = true := by decide +kernel) :
    F.S.Polynomial D (F.function ρ e) := (F.polynomial_degree e (Nat.le_of_ble_eq_true ok)).mono (Nat.le_of_ble_eq_true ok)

theorem function_monomial (τ : Nat → K) (ω) : ∀ n ≤ m, ∀ j, F.function ρ (.monomial n D j) ω = F.function τ (.monomial n D j) ω
  | 0, _, _ => rfl
  | n + 1, le, j => by
    have rest := function_monomial τ ω n (Nat.le_of_succ_le le) (j.div D.succ)
    have own : F.point ρ ω n = F.point τ ω n := by
      unfold point; rw [Bool.eq_false_iff.2 (mt Nat.le_of_ble_eq_true (Nat.not_le_of_lt le))]
    show F.function ρ ((j.mod D.succ).rec _ _) ω = F.function τ ((j.mod D.succ).rec _ _) ω
    cases j.mod D.succ
    · exact rest
    · exact Expr.both HMul.hMul (congrArg (· ^ _) own) rest

theorem function_one (ω) : ∀ n, F.function ρ (.monomial n D 0) ω = 1
  | 0 => rfl
  | n + 1 => by
    show F.function ρ (.monomial n D (0 / D.succ)) ω = 1
    rw [Nat.zero_div]; exact function_one ω n

variable {F}

theorem HasMoments.table (h : F.HasMoments ρ) : ∀ (entries : List (Nat × K)),
    entries.all (·.1.blt firstMoment) = true → F.HasMoments (Sospf.table entries ρ)
  | [], _ => h
  | (k, _) :: rest, ok => by
    have ⟨below, others⟩ := Bool.and_eq_true_iff.1 ok
    refine ⟨h.1, fun i le => ?_⟩
    show ((k.beq i).rec (Sospf.table rest ρ i) _ : K) = _
    cases same : k.beq i
    · exact (h.table rest others).2 i le
    · exact absurd (Nat.eq_of_beq_eq_true same ▸ le) (Nat.not_le_of_lt (Nat.blt_eq ▸ below))

theorem HasMoments.point (h : F.HasMoments ρ) (ω) : F.HasMoments (F.point ρ ω) :=
  ⟨h.1, fun i le => (F.function_parametric (e := .var i) (Nat.ble_eq_true_of_le (Nat.le_trans h.1 le)) ω).trans (h.2 i le)⟩

theorem HasMoments.moment (h : F.HasMoments ρ) (j : Nat) : (Expr.moment j).eval ρ = F.E (F.function ρ (.monomial m D j)) := by
  unfold Expr.moment
  cases zero : j.beq 0
  · refine (h.2 _ (Nat.le_add_right ..)).trans (congrArg F.E (funext fun ω => ?_))
    rw [Nat.add_sub_cancel_left]; exact F.function_monomial ρ ω m (Nat.le_refl m) j
  · rw [Nat.eq_of_beq_eq_true zero, funext (F.function_one (ρ := ρ) · m), F.valid.one]; rfl

theorem HasMoments.linear (h : F.HasMoments ρ) {l : Linear} {e : Expr} (ok : l.expands m D e = true) :
    F.E (F.function ρ e) = (l.on .moment).eval ρ := by
  have ⟨fits, same⟩ := Bool.and_eq_true_iff.1 ok
  suffices both : F.S.Polynomial D (F.function ρ (l.on (.monomial m D))) ∧
      F.E (F.function ρ (l.on (.monomial m D))) = (l.on .moment).eval ρ from
    (congrArg F.E (funext fun _ => Expr.eval_sub_zero (Expr.eval_isZero _ same))).trans both.2
  clear ok same
  induction l <;> have ⟨first, second⟩ := Bool.and_eq_true_iff.1 fits
  case part c j =>
    have e : F.function ρ (.mul c (.monomial m D j)) = fun ω => c.eval ρ * F.function ρ (.monomial m D j) ω :=
      funext fun ω => congrArg (· * _) (F.function_parametric first ω)
    have p := F.polynomial ρ _ second
    exact ⟨(p.scale _).congr (congrFun e), (congrArg F.E e).trans ((F.valid.scale _ p).trans (congrArg _ (h.moment j).symm))⟩
  case add a b =>
    exact ⟨(a first).1.add (b second).1,
      (F.valid.add (a first).1 (b second).1).trans (Expr.both HAdd.hAdd (a first).2 (b second).2)⟩

theorem HasMoments.value (h : F.HasMoments ρ) {s : Side} (ok : s.fits m D = true) : F.value s ρ = s.inMoments.eval ρ := by
  induction s generalizing ρ with
  | plain => rfl
  | expect k body l rest a b =>
    have ⟨ok, fitsRest⟩ := Bool.and_eq_true_iff.1 ok
    have ⟨ok, fitsBody⟩ := Bool.and_eq_true_iff.1 ok
    have ⟨below, expands⟩ := Bool.and_eq_true_iff.1 ok
    refine (b (h.table [(k, _)] (Bool.and_eq_true_iff.2 ⟨below, rfl⟩)) fitsRest).trans (.trans ?_ (Expr.eval_subst ..).symm)
    refine congrArg (Expr.eval · _) (funext fun i => ?_)
    show ((k.beq i).rec _ _ : K) = Expr.eval ρ ((k.beq i).rec _ _)
    cases k.beq i
    · rfl
    · exact (congrArg F.E (funext fun ω => a (h.point ω) fitsBody)).trans (h.linear expands)

theorem HasMoments.holds (h : F.HasMoments ρ) (r : Rel) (a b : Side)
    (ok : (a.fits m D && b.fits m D) = true := by decide +kernel) :
    r.holds (F.value a ρ) (F.value b ρ) ↔ r.holds (a.inMoments.eval ρ) (b.inMoments.eval ρ) := by
  rw [h.value (Bool.and_eq_true_iff.1 ok).1, h.value (Bool.and_eq_true_iff.1 ok).2]

/-- The constraint is in the system. -/
def Has (F : Frame K m D) (r : Rel) (f : F.Ω → K) : Prop := r.rec (F.S.Nonnegative f) (F.S.Nonnegative f) (F.S.Zero f)

end Frame

/-- With the parameters at `ρ`, there is a plain proof of degree `n`. Beyond the degree of Ẽ it says nothing. -/
structure Plain {m D : Nat} (F : Frame K m D) (ρ : Nat → K) (n : Nat) (r : Rel) (e : Expr) : Prop where
  proves : n ≤ D → F.S.Proves n r (F.function ρ e)

namespace Plain
open Expr (num sub mul pow over)
variable {m D n k : Nat} {F : Frame K m D} {ρ : Nat → K} {r s : Rel} {a b : Expr}

theorem rewrite (h : Plain F ρ n r a) (ok : (n.ble k && r.implies s) = true) (same : ∀ τ : Nat → K, (sub a b).eval τ = 0) :
    Plain F ρ k s b := by
  have ⟨within, implied⟩ := Bool.and_eq_true_iff.1 ok
  have within := Nat.le_of_ble_eq_true within
  refine ⟨fun le => ?_⟩
  have h : F.S.Proves k r (F.function ρ b) :=
    (h.1 (Nat.le_trans within le)).mono within fun _ => (Expr.eval_sub_zero (same _)).symm
  cases r <;> cases s <;> first | exact h | exact h.cone | cases implied

theorem restate (h : Plain F ρ n r a) (ok : (n.ble k && r.implies s && (sub a b).isZero) = true := by decide +kernel) :
    Plain F ρ k s b := rewrite h (Bool.and_eq_true_iff.1 ok).1 (Expr.eval_isZero · (Bool.and_eq_true_iff.1 ok).2)

theorem restateHiding (parts : List Expr) (h : Plain F ρ n r a)
    (ok : (n.ble k && r.implies s && (sub a b).isZeroHiding parts) = true := by decide +kernel) : Plain F ρ k s b :=
  rewrite h (Bool.and_eq_true_iff.1 ok).1 (Expr.eval_isZeroHiding · (Bool.and_eq_true_iff.1 ok).2)

theorem given (r : Rel) (a b : Expr) (h : F.Has r (F.function ρ a)) (ok : (sub a b).isZero = true := by decide +kernel) :
    Plain F ρ (b.degree m D) r b := by
  have same : F.function ρ a = F.function ρ b := funext fun _ => Expr.eval_sub_zero (Expr.eval_isZero _ ok)
  rw [same] at h
  refine ⟨fun le => ?_⟩
  have p := F.polynomial_degree (ρ := ρ) b le
  have one : F.S.Polynomial 0 fun _ => 1 := .constant 1
  cases r
  case eq => exact .term one h p (by omega) fun _ => (Semiring.one_mul _).symm
  all_goals exact .term (Preorder.le_of_lt OrderedRing.zero_lt_one) one (.one h p) (by omega) fun _ => by grobner

theorem lift (h : Shows ρ r a) : Plain F ρ ((a.isParametric m).rec D.succ 0) r a := by
  cases constant : a.isParametric m
  · exact ⟨(absurd · (Nat.not_succ_le_self D))⟩
  · refine ⟨fun _ => ?_⟩
    rw [funext (F.function_parametric constant)]
    cases r
    case eq => exact .zero fun _ => h.1
    all_goals exact .constant (Rel.nonneg h.1)

theorem square (a : Expr) : Plain F ρ ((a.degree m D).mul 2) .ge (pow a 2) := ⟨fun le =>
  .term (Preorder.le_of_lt OrderedRing.zero_lt_one) (F.polynomial_degree (ρ := ρ) a (by change _ * 2 ≤ D at le; omega)) .empty
    (Nat.le_of_eq (Nat.mul_comm ..)) fun ω => by show F.function ρ a ω ^ 2 = _; grobner⟩

theorem add (ha : Plain F ρ n r a) (hb : Plain F ρ k s b) : Plain F ρ (n.max k) (r.add s) (.add a b) := ⟨fun le => by
  have ha := (ha.1 (Nat.max_le.1 le).1).mono (Nat.le_max_left n k) fun _ => rfl
  have hb := (hb.1 (Nat.max_le.1 le).2).mono (Nat.le_max_right n k) fun _ => rfl
  cases r <;> cases s <;> first | exact ha.cone.add hb.cone fun _ => rfl | exact System.Ideal.add ha hb fun _ => rfl⟩

theorem multiply (ha : Plain F ρ n r a) (hb : Plain F ρ k s b) : Plain F ρ (n + k) (r.mul s) (mul a b) :=
  ⟨fun _ => (ha.1 (by omega)).mul (hb.1 (by omega)) (Nat.le_refl _) fun _ => rfl⟩

theorem weigh (weight : Shows ρ .gt a) (h : Plain F ρ n r b) :
    Plain F ρ ((a.isParametric m).rec D.succ 0 + n) r (mul a b) := multiply (lift weight) h

theorem scale (h : Plain F ρ n .eq a) (b : Expr) : Plain F ρ (n + b.degree m D) .eq (mul a b) :=
  ⟨fun _ => System.Ideal.mul (h.1 (by omega)) (F.polynomial_degree b (by omega)) (Nat.le_refl _) fun _ => rfl⟩

theorem divide (positive : Shows ρ .gt a) (product : Plain F ρ n r (mul a b))
    (ok : a.isParametric m = true := by decide +kernel) : Plain F ρ n r b := ⟨fun le =>
  (product.1 le).scale (Preorder.le_of_lt (Field.IsOrdered.inv_pos_iff.2 positive.1)) (Nat.le_refl _) fun ω => by
    show _ = _ * (F.function ρ a ω * F.function ρ b ω)
    rw [F.function_parametric ok, ← Semiring.mul_assoc, Field.inv_mul_cancel (Preorder.ne_of_gt positive.1), Semiring.one_mul]⟩

theorem expect (moments : F.HasMoments ρ) (l : Linear) (h : Plain F ρ n r a)
    (ok : (n.ble D && l.expands m D a) = true := by decide +kernel) : Shows ρ (r.rec .ge .ge .eq) (l.on .moment) := by
  have ⟨within, expands⟩ := Bool.and_eq_true_iff.1 ok
  have h := (h.1 (Nat.le_of_ble_eq_true within)).mono (Nat.le_of_ble_eq_true within) fun _ => rfl
  constructor
  rw [← moments.linear expands]
  cases r
  case eq => exact System.Ideal.expect F.valid h
  all_goals exact h.cone.expect F.valid

end Plain
