/-! ## A checker for polynomial identities, and the rules of proof

Nothing in this part has to be trusted: Lean proves it sound. The functions use recursors directly,
because Lean's kernel evaluates those several times faster than compiled pattern matching. -/

attribute [local instance] Semiring.natCast

/-- `node i a b` is `a + xᵢ * b`, and `const p m` is `p - m`: the kernel is fast only on `Nat`. -/
inductive Poly where
  | zero
  | const (p m : Nat)
  | node (i : Nat) (a b : Poly)

namespace Poly

noncomputable def eval (ρ : Nat → K) (P : Poly) : K := P.rec 0 (fun p m => p - m) fun i _ _ a b => a + ρ i * b

noncomputable def scale (p m : Nat) (Q : Poly) : Poly :=
  Q.rec zero (fun q n => const ((p.mul q).add (m.mul n)) ((p.mul n).add (m.mul q))) fun j _ _ c d => node j c d

noncomputable def add (P : Poly) : Poly → Poly :=
  P.rec (fun Q => Q)
    (fun p m Q => Q.rec (const p m) (fun q n => const (p.add q) (m.add n)) fun j _ d c _ => node j c d)
    fun i a b addA addB Q => Q.rec (node i a b) (fun q n => node i (addA (const q n)) b) fun j c d withC _ =>
      (i.beq j).rec ((i.ble j).rec (node j withC d) (node i (addA (node j c d)) b)) (node i (addA c) (addB d))

noncomputable def mul (P : Poly) : Poly → Poly :=
  P.rec (fun _ => zero) scale
    fun i a b mulA mulB Q => Q.rec zero (fun q n => scale q n (node i a b)) fun j c d withC withD =>
      (i.beq j).rec ((i.ble j).rec (node j withC withD) (node i (mulA (node j c d)) (mulB (node j c d))))
        (node i (mulA c) (add (mulA d) (mulB (node j c d))))

noncomputable def pow (P : Poly) (n : Nat) : Poly := n.rec (const 1 0) fun _ Q => P.mul Q

noncomputable def isZero (P : Poly) : Bool := P.rec true Nat.beq fun _ _ _ a b => a.rec false b

variable (ρ : Nat → K)

theorem eval_node : (node i a b).eval ρ = a.eval ρ + ρ i * b.eval ρ := rfl

theorem eval_const : (const p 0).eval ρ = p := by
  show (p : K) - (0 : Nat) = p; rw [Semiring.natCast_zero]; grobner

theorem eval_compare {i j : Nat} {A B C : Poly} (a : A.eval ρ = v) (b : B.eval ρ = v) (c : i = j → C.eval ρ = v) :
    eval ρ ((i.beq j).rec ((i.ble j).rec A B) C) = v := by
  cases h : i.beq j
  · cases i.ble j <;> assumption
  · exact c (Nat.eq_of_beq_eq_true h)

theorem eval_scale (p m : Nat) : ∀ Q, (scale p m Q).eval ρ = (p - m) * Q.eval ρ := by
  intro Q; induction Q with
  | zero => exact (Semiring.mul_zero _).symm
  | const q n =>
    show ((p * q + m * n : Nat) - (p * n + m * q : Nat) : K) = (p - m) * (q - n)
    simp only [Semiring.natCast_add, Semiring.natCast_mul]; grobner
  | node j c d => show (scale p m c).eval ρ + ρ j * (scale p m d).eval ρ = _; rw [eval_node]; grobner

theorem eval_add (P Q : Poly) : (add P Q).eval ρ = P.eval ρ + Q.eval ρ := by
  induction P generalizing Q with
  | zero => exact (AddCommMonoid.zero_add _).symm
  | const p m => induction Q with
    | zero => exact (Semiring.add_zero _).symm
    | const q n =>
      show ((p + q : Nat) - (m + n : Nat) : K) = p - m + (q - n)
      simp only [Semiring.natCast_add]; grobner
    | node j c d hc => exact (congrArg (· + _) hc).trans (Semiring.add_assoc ..)
  | node i a b ha hb =>
    have left (Q) : (node i (add a Q) b).eval ρ = (node i a b).eval ρ + Q.eval ρ := by
      simp only [eval_node, ha]; grobner
    induction Q with
    | zero => exact (Semiring.add_zero _).symm
    | const => exact left _
    | node j c d hc =>
      refine eval_compare ρ ((congrArg (· + _) hc).trans (Semiring.add_assoc ..)) (left _) fun same => ?_
      show (node i (add a c) (add b d)).eval ρ = _; simp only [eval_node, ha, hb, same]; grobner

theorem eval_mul (P Q : Poly) : (mul P Q).eval ρ = P.eval ρ * Q.eval ρ := by
  induction P generalizing Q with
  | zero => exact (Semiring.zero_mul _).symm
  | const p m => exact eval_scale ρ p m Q
  | node i a b ha hb => induction Q with
    | zero => exact (Semiring.mul_zero _).symm
    | const q n => exact (eval_scale ρ q n (node i a b)).trans (CommSemiring.mul_comm ..)
    | node j c d hc hd =>
      refine eval_compare ρ ?_ ?_ fun same => ?_
      · show (node j (mul (node i a b) c) (mul (node i a b) d)).eval ρ = _; simp only [eval_node, hc, hd]; grobner
      · show (node i (mul a (node j c d)) (mul b (node j c d))).eval ρ = _; simp only [eval_node, ha, hb]; grobner
      · show (node i (mul a c) (add (mul a d) (mul b (node j c d)))).eval ρ = _
        simp only [eval_node, eval_add, ha, hb, same]; grobner

theorem eval_pow (P : Poly) : ∀ n, (P.pow n).eval ρ = P.eval ρ ^ n := by
  intro n; induction n with
  | zero => rw [Semiring.pow_zero]; exact (eval_const ρ).trans Semiring.natCast_one
  | succ n ih => rw [Semiring.pow_succ, ← ih, CommSemiring.mul_comm]; exact eval_mul ρ P _

theorem eval_isZero {P : Poly} (h : P.isZero = true) : P.eval ρ = 0 := by
  induction P with
  | zero => rfl
  | const p m => exact AddCommGroup.sub_eq_zero_iff.2 (congrArg _ (Nat.eq_of_beq_eq_true h))
  | node i a b ha hb =>
    change Bool.rec (motive := fun _ => Bool) false b.isZero a.isZero = true at h
    cases first : a.isZero <;> rw [first] at h
    · cases h
    · rw [eval_node, ha first, hb h, Semiring.mul_zero, Semiring.add_zero]

end Poly

inductive Expr where
  | num (n : Nat)
  | var (i : Nat)
  | neg (a : Expr)
  | add (a b : Expr)
  | sub (a b : Expr)
  | mul (a b : Expr)
  | pow (a : Expr) (n : Nat)
  | over (a : Expr) (n : Nat)
  | div (a b : Expr)

namespace Expr

noncomputable def eval (ρ : Nat → K) (e : Expr) : K :=
  e.rec (OfNat.ofNat ·) ρ (fun _ a => -a) (fun _ _ a b => a + b) (fun _ _ a b => a - b) (fun _ _ a b => a * b)
    (fun _ n a => a ^ n) (fun _ n a => a / OfNat.ofNat n) fun _ _ a b => a / b

/-- A multiple of this has integer coefficients. It is 0 for an expression that is no polynomial. -/
noncomputable def den (e : Expr) : Nat :=
  let lcm (a b : Nat) := a.mul (b.div (a.gcd b))
  e.rec (fun _ => 1) (fun _ => 1) (fun _ a => a) (fun _ _ => lcm) (fun _ _ => lcm) (fun _ _ => Nat.mul)
    (fun _ n a => a.pow n) (fun _ n a => a.mul n) fun _ _ _ _ => 0

/-- `k` times the expression, expanded, for a multiple `k` of its `den`. -/
noncomputable def norm (e : Expr) : Nat → Poly :=
  e.rec (fun n k => .const (k.mul n) 0) (fun i k => .node i .zero (.const k 0)) (fun _ a k => (a k).scale 0 1)
    (fun _ _ a b k => (a k).add (b k)) (fun _ _ a b k => (a k).add ((b k).scale 0 1))
    (fun _ y a b k => (a (k.div y.den)).mul (b y.den))
    (fun x n a k => ((a x.den).pow n).scale (k.div (x.den.pow n)) 0) (fun _ n a k => a (k.div n))
    fun _ _ _ _ _ => .zero

theorem cast_ne_zero {n : Nat} (h : n ≠ 0) : (n : K) ≠ 0 := Field.natCast_ne_zero h

theorem eval_norm (ρ : Nat → K) (e : Expr) : ∀ k, k ≠ 0 → e.den ∣ k → (e.norm k).eval ρ = k * e.eval ρ := by
  have minus (P : Poly) : (P.scale 0 1).eval ρ = -P.eval ρ := by
    rw [Poly.eval_scale, Semiring.natCast_zero, Semiring.natCast_one]; grobner
  have parts {a b k : Nat} (h : a * (b / a.gcd b) ∣ k) : a ∣ k ∧ b ∣ k :=
    Nat.lcm_dvd_iff.1 (by rwa [Nat.lcm, Nat.mul_div_assoc _ (Nat.gcd_dvd_right ..)])
  have quotient {a b k : Nat} (k0 : k ≠ 0) (h : a * b ∣ k) : b ≠ 0 ∧ k / b ≠ 0 ∧ a ∣ k / b ∧ (k : K) = (k / b : Nat) * b := by
    have e := Nat.div_mul_cancel (Nat.dvd_trans (Nat.dvd_mul_left b a) h)
    have := Nat.mul_ne_zero_iff.1 (e.symm ▸ k0)
    exact ⟨this.2, this.1, Nat.dvd_div_of_mul_dvd (Nat.mul_comm a b ▸ h), by rw [← Semiring.natCast_mul, e]⟩
  induction e <;> intro k k0 h
  case num n => exact (Poly.eval_const ρ).trans ((Semiring.natCast_mul k n).trans (congrArg _ (Semiring.natCast_eq_ofNat n)))
  case var i => show 0 + ρ i * (Poly.const k 0).eval ρ = k * ρ i; rw [Poly.eval_const]; grobner
  case neg a ha => exact (minus _).trans ((congrArg _ (ha k k0 h)).trans (Ring.mul_neg ..).symm)
  case add a b ha hb =>
    show ((a.norm k).add (b.norm k)).eval ρ = k * (a.eval ρ + b.eval ρ)
    rw [Poly.eval_add, ha k k0 (parts h).1, hb k k0 (parts h).2, Semiring.left_distrib]
  case sub a b ha hb =>
    show ((a.norm k).add ((b.norm k).scale 0 1)).eval ρ = k * (a.eval ρ - b.eval ρ)
    rw [Poly.eval_add, minus, ha k k0 (parts h).1, hb k k0 (parts h).2]; clear ha hb minus parts quotient; grobner
  case mul a b ha hb =>
    have ⟨b0, q0, d, e⟩ := quotient (a := a.den) (b := b.den) k0 h
    show ((a.norm (k / b.den)).mul (b.norm b.den)).eval ρ = k * (a.eval ρ * b.eval ρ)
    rw [Poly.eval_mul, ha _ q0 d, hb _ b0 (Nat.dvd_refl _), e]; clear ha hb minus parts quotient; grobner
  case pow a n ha =>
    have ⟨b0, _, _, e⟩ := quotient (a := 1) (b := a.den ^ n) k0 (by rwa [Nat.one_mul])
    show (((a.norm a.den).pow n).scale (k / a.den ^ n) 0).eval ρ = k * a.eval ρ ^ n
    have power : (a.norm a.den).eval ρ ^ n = (a.den : K) ^ n * a.eval ρ ^ n := by
      cases n
      · simp only [Semiring.pow_zero, Semiring.mul_one]
      · rw [ha _ (fun z => b0 (by rw [z]; rfl)) (Nat.dvd_refl _), CommSemiring.mul_pow]
    rw [Poly.eval_scale, Poly.eval_pow, power, e, Semiring.natCast_pow, Semiring.natCast_zero]
    clear ha minus parts quotient power e; grobner
  case over a n ha =>
    have ⟨n0, q0, d, e⟩ := quotient (a := a.den) (b := n) k0 h
    show (a.norm (k / n)).eval ρ = k * (a.eval ρ / OfNat.ofNat n)
    rw [ha _ q0 d, e, Semiring.ofNat_eq_natCast, Semiring.mul_assoc, CommSemiring.mul_comm (n : K),
      Field.div_mul_cancel (cast_ne_zero n0)]
  case div => exact absurd (Nat.eq_zero_of_zero_dvd h) k0

noncomputable def vanishes (e : Expr) : Bool := Nat.blt 0 e.den && (e.norm e.den).isZero

theorem eval_vanishes (ρ : Nat → K) {e : Expr} (h : e.vanishes = true) : e.eval ρ = 0 := by
  have ⟨polynomial, zero⟩ := Bool.and_eq_true_iff.1 h
  have d := Nat.ne_of_gt (Nat.blt_eq ▸ polynomial)
  have := (eval_norm ρ e _ d (Nat.dvd_refl _)).symm.trans (Poly.eval_isZero ρ zero)
  exact (Field.of_mul_eq_zero this).resolve_left (cast_ne_zero d)

/-- Put `σ i` for each variable, and `quotient b a' b'` for each `a / b` whose sides became `a'` and `b'`. -/
noncomputable def map (σ : Nat → Expr) (quotient : Expr → Expr → Expr → Expr) (e : Expr) : Expr :=
  e.rec num σ (fun _ => neg) (fun _ _ => add) (fun _ _ => sub) (fun _ _ => mul) (fun _ n a => pow a n)
    (fun _ n a => over a n) fun _ b => quotient b

theorem both (op : K → K → K) {a b c d} (h : a = b) (h' : c = d) : op a c = op b d := h ▸ h' ▸ rfl

theorem eval_map {ρ τ : Nat → K} {σ quotient} (hσ : ∀ i, (σ i).eval τ = ρ i)
    (hq : ∀ b a' b', b'.eval τ = b.eval ρ → (quotient b a' b').eval τ = a'.eval τ / b'.eval τ) (e : Expr) :
    (e.map σ quotient).eval τ = e.eval ρ := by
  induction e with
  | num => rfl
  | var i => exact hσ i
  | neg _ a => exact congrArg (-·) a
  | add _ _ a b => exact both HAdd.hAdd a b
  | sub _ _ a b => exact both HSub.hSub a b
  | mul _ _ a b => exact both HMul.hMul a b
  | pow _ n a => exact congrArg (· ^ n) a
  | over _ n a => exact congrArg (· / OfNat.ofNat n) a
  | div _ _ a b => exact (hq _ _ _ b).trans (both HDiv.hDiv a b)

theorem eval_sub_zero {ρ : Nat → K} (h : (sub a b).eval ρ = 0) : a.eval ρ = b.eval ρ := AddCommGroup.sub_eq_zero_iff.1 h

noncomputable def subst (σ : Nat → Expr) : Expr → Expr := map σ fun _ => div

theorem eval_subst (ρ : Nat → K) (σ : Nat → Expr) : ∀ e : Expr, (e.subst σ).eval ρ = e.eval fun i => (σ i).eval ρ :=
  eval_map (fun _ => rfl) fun _ _ _ _ => rfl

/-- A denominator with no other inside it. -/
noncomputable def innermost (e : Expr) : Option Expr :=
  e.rec (fun _ => none) (fun _ => none) (fun _ a => a) (fun _ _ => .or) (fun _ _ => .or) (fun _ _ => .or)
    (fun _ _ a => a) (fun _ _ a => a) fun _ y _ b => b.or y

/-- `1 / d`, if `d` is a number. -/
noncomputable def guessInverse (d : Expr) : Expr :=
  (d.norm d.den).rec (num 0) (fun p m =>
    bif p.ble m then neg (over (num d.den) (m - p)) else over (num d.den) (p - m)) fun _ _ _ a _ => a

/-- Shift the variables up, and write `1 / d` as a number or else as the variable 0. -/
noncomputable def abstract (d : Expr) : Expr → Expr :=
  let shift (i : Nat) := var i.succ
  let inverse := bif (sub (mul d d.guessInverse) (num 1)).vanishes then d.guessInverse.subst shift else var 0
  map shift fun b a' b' => bif (sub b d).vanishes then mul a' inverse else div a' b'

theorem eval_abstract (ρ : Nat → K) (d e : Expr) : (d.abstract e).eval (·.rec (d.eval ρ)⁻¹ fun i _ => ρ i) = e.eval ρ := by
  refine eval_map (ρ := ρ) (fun _ => rfl) (fun b a' b' hb => ?_) e
  cases same : (sub b d).vanishes
  · rfl
  · rw [hb, eval_sub_zero (eval_vanishes ρ same), Field.div_eq_mul_inv]
    cases number : (sub (mul d d.guessInverse) (num 1)).vanishes
    · rfl
    · have one := (CommSemiring.mul_comm ..).trans (eval_sub_zero (eval_vanishes ρ number))
      exact congrArg _ ((eval_subst ..).trans (Field.eq_inv_of_mul_eq_one one))

/-- Whether it expands to 0, with the reciprocals of up to `fuel` denominators as further variables. -/
noncomputable def isZeroWithin (fuel : Nat) : Expr → Bool :=
  fuel.rec (fun _ => false) fun _ next e => e.vanishes || e.innermost.rec false fun d => next (d.abstract e)

theorem eval_isZeroWithin {fuel : Nat} : ∀ (ρ : Nat → K) {e : Expr}, isZeroWithin fuel e = true → e.eval ρ = 0 := by
  induction fuel <;> intro ρ e h
  case zero => cases h
  case succ ih =>
    refine (Bool.or_eq_true_iff.1 h).elim (eval_vanishes ρ) ?_
    cases e.innermost
    · exact nofun
    · exact fun next => (eval_abstract ..).symm.trans (ih _ next)

noncomputable def isZero : Expr → Bool := isZeroWithin 1000000

theorem eval_isZero (ρ : Nat → K) {e : Expr} (h : e.isZero = true) : e.eval ρ = 0 := eval_isZeroWithin ρ h

end Expr

inductive Rel where
  | ge
  | gt
  | eq

namespace Rel

noncomputable def holds (r : Rel) (a b : K) : Prop := r.rec (a ≥ b) (a > b) (a = b)
noncomputable def add (r s : Rel) : Rel := r.rec (s.rec ge gt ge) gt s
noncomputable def mul (r s : Rel) : Rel := r.rec (s.rec ge ge eq) s eq
noncomputable def implies (r s : Rel) : Bool := s.rec true (r.rec false true false) (r.rec false false true)

theorem holds_sub {r : Rel} {a b : K} : r.holds (a - b) 0 ↔ r.holds a b :=
  r.rec OrderedAdd.sub_nonneg_iff OrderedAdd.sub_pos_iff AddCommGroup.sub_eq_zero_iff

theorem nonneg {r : Rel} {a : K} : r.holds a 0 → 0 ≤ a := r.rec id Preorder.le_of_lt fun h => h ▸ le_refl a

theorem holds_add {r s : Rel} {a b : K} (ha : r.holds a 0) (hb : s.holds b 0) : (r.add s).holds (a + b) 0 := by
  cases r <;> cases s <;> dsimp only [holds, add] at * <;> grind only

theorem holds_mul {r s : Rel} {a b : K} (ha : r.holds a 0) (hb : s.holds b 0) : (r.mul s).holds (a * b) 0 := by
  cases r <;> cases s <;> first
    | exact OrderedRing.mul_nonneg (nonneg ha) (nonneg hb)
    | exact OrderedRing.mul_pos ha hb
    | exact (congrArg (· * b) ha).trans (Semiring.zero_mul b)
    | exact (congrArg (a * ·) hb).trans (Semiring.mul_zero a)

end Rel

/-- At the point `ρ`, the expression is `≥ 0`, `> 0` or `= 0`. -/
structure Shows (ρ : Nat → K) (r : Rel) (e : Expr) : Prop where
  holds : r.holds (e.eval ρ) 0

noncomputable def table {α : Type v} (entries : List (Nat × α)) (other : Nat → α) (i : Nat) : α :=
  entries.rec (other i) fun entry _ rest => (entry.1.beq i).rec rest entry.2

namespace By
open Expr (num var neg sub mul pow over div)
variable {ρ : Nat → K} {r s : Rel} {a b f : Expr}

theorem given (ρ : Nat → K) (r : Rel) (a b : Expr) (h : Rel.holds r (a.eval ρ) (b.eval ρ)) : Shows ρ r (sub a b) := ⟨Rel.holds_sub.2 h⟩

theorem conclude (ρ : Nat → K) (r a b) (h : Shows ρ r (sub a b)) : r.holds (a.eval ρ) (b.eval ρ) := Rel.holds_sub.1 h.1

theorem weaken (h : Shows ρ r a) : Shows ρ .ge a := ⟨Rel.nonneg h.1⟩

theorem rewrite (h : Shows ρ r a) (implied : r.implies s = true) (same : (sub a b).eval ρ = 0) : Shows ρ s b := by
  have h : Shows ρ r b := ⟨Expr.eval_sub_zero same ▸ h.1⟩
  cases r <;> cases s <;> first | exact h | exact weaken h | cases implied

theorem restate (h : Shows ρ r a) (ok : (r.implies s && (sub a b).isZero) = true := by decide +kernel) : Shows ρ s b :=
  rewrite h (Bool.and_eq_true_iff.1 ok).1 (Expr.eval_isZero ρ (Bool.and_eq_true_iff.1 ok).2)

theorem zero : Shows ρ .eq (num 0) := ⟨rfl⟩

theorem natural (n : Nat) : Shows ρ .ge (num n) := ⟨OrderedRing.ofNat_nonneg n⟩

theorem whole (n : Nat) (ok : Nat.blt 0 n = true) : Shows ρ .gt (num n) :=
  ⟨show (0 : K) < OfNat.ofNat n from
    Semiring.natCast_eq_ofNat (α := K) n ▸ OrderedRing.pos_natCast_of_pos n (Nat.blt_eq ▸ ok)⟩

theorem fraction (p q : Nat) (ok : (Nat.blt 0 p && Nat.blt 0 q) = true) : Shows ρ .gt (over (num p) q) := by
  have ⟨hp, hq⟩ := Bool.and_eq_true_iff.1 ok
  refine ⟨show (0 : K) < OfNat.ofNat p / OfNat.ofNat q from ?_⟩
  rw [Field.div_eq_mul_inv]
  exact OrderedRing.mul_pos (whole (ρ := ρ) p hp).1 (Field.IsOrdered.inv_pos_iff.2 (whole (ρ := ρ) q hq).1)

theorem square (a : Expr) : Shows ρ .ge (pow a 2) := ⟨OrderedRing.sq_nonneg⟩

theorem add (ha : Shows ρ r a) (hb : Shows ρ s b) : Shows ρ (r.add s) (.add a b) := ⟨Rel.holds_add ha.1 hb.1⟩

theorem multiply (ha : Shows ρ r a) (hb : Shows ρ s b) : Shows ρ (r.mul s) (mul a b) := ⟨Rel.holds_mul ha.1 hb.1⟩

theorem weigh (weight : Shows ρ .gt a) (h : Shows ρ r b) : Shows ρ r (mul a b) := multiply weight h

theorem scale (h : Shows ρ .eq a) (b : Expr) : Shows ρ .eq (mul a b) :=
  ⟨(congrArg (· * b.eval ρ) h.1).trans (Semiring.zero_mul _)⟩

theorem enter (σ : Nat → Expr) (h : Shows ρ r (a.subst σ)) : Shows (fun i => (σ i).eval ρ) r a :=
  ⟨Expr.eval_subst ρ σ a ▸ h.1⟩

theorem leave (σ : Nat → Expr) (h : Shows (fun i => (σ i).eval ρ) r a) : Shows ρ r (a.subst σ) :=
  ⟨Expr.eval_subst ρ σ a ▸ h.1⟩

theorem divide (positive : Shows ρ .gt a) (product : Shows ρ r (mul a f)) : Shows ρ r f := by
  have h := Rel.holds_mul (r := .gt) (Field.IsOrdered.inv_pos_iff.2 positive.1) product.1
  change r.holds (_ * (a.eval ρ * f.eval ρ)) 0 at h
  rw [← Semiring.mul_assoc, Field.inv_mul_cancel (Preorder.ne_of_gt positive.1), Semiring.one_mul] at h
  exact ⟨h⟩

theorem reciprocal (a : Expr) (h : Shows ρ .gt (mul a a)) : Shows ρ .eq (sub (mul (div (num 1) a) a) (num 1)) :=
  given _ _ _ _ <| Field.div_mul_cancel fun zero => Preorder.ne_of_gt h.1 ((scale ⟨zero⟩ a).1)

theorem cases {P : Prop} (c : Expr) (first : Shows ρ .ge c → P) (second : Shows ρ .gt (neg c) → P) : P :=
  (Classical.em _).elim (first ⟨·⟩) fun h => second ⟨OrderedAdd.neg_pos_iff.2 (LinearOrder.lt_of_not_le h)⟩

theorem impossible (h : Shows ρ .gt (num 0)) : False := Preorder.lt_irrefl _ h.1

theorem absurd {P : Prop} (h : Shows ρ .gt (num 0)) : P := (impossible h).elim

theorem cancel (m : Nat) (multiplier : Shows ρ r a) (gap : Shows ρ .ge (sub (mul a f) (pow (pow f m) 2))) :
    Shows ρ .ge f := cases f id fun negative => by
  have power (m) : f.eval ρ ^ m ≠ 0 := fun h => Preorder.ne_of_lt (OrderedAdd.neg_pos_iff.1 negative.1) (Field.of_pow_eq_zero _ _ h)
  have product := OrderedRing.mul_nonpos_of_nonneg_of_nonpos (Rel.nonneg multiplier.1)
    (Preorder.le_of_lt (OrderedAdd.neg_pos_iff.1 negative.1))
  exact (Preorder.not_ge_of_lt (OrderedRing.sq_pos (power m)) (le_trans (conclude _ _ _ _ gap) product)).elim

theorem cancelOne (multiplier : Shows ρ r a) (gap : Shows ρ .ge (sub (mul a f) (num 1))) : Shows ρ .gt f :=
  ⟨(OrderedRing.mul_pos_iff.1 (Preorder.lt_of_lt_of_le OrderedRing.zero_lt_one (conclude _ _ _ _ gap))).elim And.right
    fun h => (Preorder.not_ge_of_lt h.1 (Rel.nonneg multiplier.1)).elim⟩

theorem antisymmetry (first : Shows ρ r a) (second : Shows ρ .ge (neg a)) : Shows ρ .eq a :=
  ⟨le_antisymm (OrderedAdd.neg_nonneg_iff.1 second.1) (Rel.nonneg first.1)⟩

end By

/-- The `Expr` that is written like this term, with these numbers for these variables. -/
macro "written " "[" names:ident,* "] " "[" numbers:num,* "] " body:term:max : term => do
  let rec go : Nat → Lean.Term → Lean.MacroM Lean.Term
    | 0, _ => Lean.Macro.throwUnsupported
    | fuel + 1, term => do
      let go := go fuel
      match term with
      | `($n:num) => `(Expr.num $n)
      | `($x:ident) => `(Expr.var $(numbers.getElems[names.getElems.findIdx (·.getId == x.getId)]!))
      | `(($a)) => go a
      | `(-$a) => `(Expr.neg $(← go a))
      | `($a + $b) => `(Expr.add $(← go a) $(← go b))
      | `($a - $b) => `(Expr.sub $(← go a) $(← go b))
      | `($a * $b) => `(Expr.mul $(← go a) $(← go b))
      | `($a ^ $n:num) => `(Expr.pow $(← go a) $n)
      | `($a / $n:num) => `(Expr.over $(← go a) $n)
      | `($a / $b) => `(Expr.div $(← go a) $(← go b))
      | _ => Lean.Macro.throwUnsupported
  go 100000000 body
