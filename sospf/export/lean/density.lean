/-! ## Density

A polynomial in `t` that is not 0 everywhere keeps one sign for all small `t > 0`, in any ordered field. -/

namespace Density

inductive Univariate : (K → K) → Prop where
  | zero : Univariate fun _ => 0
  | horner (c : K) : Univariate g → Univariate fun t => c + t * g t

theorem Univariate.congr {f g : K → K} (hf : Univariate f) (h : ∀ t, f t = g t) : Univariate g := funext h ▸ hf

theorem Univariate.combine {f g : K → K} (a : K) (hf : Univariate f) (hg : Univariate g) :
    Univariate fun t => a * f t + g t := by
  induction hf generalizing g with
  | zero => exact hg.congr fun _ => by rw [Semiring.mul_zero, AddCommMonoid.zero_add]
  | horner c hf ih => cases hg with
    | zero => exact (horner (a * c) (ih zero)).congr fun _ => by clear ih; grobner
    | horner d hg => exact (horner (a * c + d) (ih hg)).congr fun _ => by clear ih; grobner

def mix (x z : Nat → K) (t : K) (i : Nat) : K := (1 - t) * x i + t * z i

theorem along (x z : Nat → K) {e : Expr} (polynomial : e.den ≠ 0) : Univariate fun t => e.eval (mix x z t) := by
  have (P : Poly) : Univariate fun t => P.eval (mix x z t) := by
    induction P with
    | zero => exact .zero
    | const p m => exact (Univariate.horner (p - m : K) .zero).congr fun _ => by rw [Semiring.mul_zero, Semiring.add_zero]; rfl
    | node i a b ha hb =>
      refine (hb.combine (x i) ((Univariate.horner 0 hb).combine (z i - x i) ha)).congr fun t => ?_
      rw [Poly.eval_node, mix]; grobner
  refine ((this (e.norm e.den)).combine (e.den : K)⁻¹ .zero).congr fun t => ?_
  rw [Expr.eval_norm _ e _ polynomial (Nat.dvd_refl _), Semiring.add_zero, ← Semiring.mul_assoc,
    Field.inv_mul_cancel (Expr.cast_ne_zero polynomial), Semiring.one_mul]

def Near (P : K → Prop) : Prop := ∃ δ, 0 < δ ∧ ∀ t, 0 < t → t < δ → P t

theorem Near.both {P Q R : K → Prop} : Near P → Near Q → (∀ t, 0 < t → P t → Q t → R t) → Near R
  | ⟨δ, δ0, p⟩, ⟨ε, ε0, q⟩, h => (le_total (a := δ) (b := ε)).elim
    (fun le => ⟨δ, δ0, fun t t0 lt => h t t0 (p t t0 lt) (q t t0 (Preorder.lt_of_lt_of_le lt le))⟩)
    (fun le => ⟨ε, ε0, fun t t0 lt => h t t0 (p t t0 (Preorder.lt_of_lt_of_le lt le)) (q t t0 lt)⟩)

theorem near_linear {c : K} (h : 0 < c) (m : K) : Near fun t => t * m < c := by
  by_cases m0 : 0 < m
  · exact ⟨c * m⁻¹, OrderedRing.mul_pos h (Field.IsOrdered.inv_pos_iff.2 m0),
      fun t _ => (Field.IsOrdered.lt_mul_inv_iff_mul_lt t c m0).1⟩
  · exact ⟨c, h, fun t t0 _ => Preorder.lt_of_le_of_lt
      (OrderedRing.mul_nonpos_of_nonneg_of_nonpos (Preorder.le_of_lt t0) (LinearOrder.le_of_not_lt m0)) h⟩

theorem Univariate.stays_below {g : K → K} (hg : Univariate g) : ∀ c, g 0 < c → Near fun t => g t < c := by
  induction hg <;> intro c h
  case zero => exact ⟨1, OrderedRing.zero_lt_one, fun _ _ _ => h⟩
  case horner g d _ ih =>
    simp only [Semiring.zero_mul, Semiring.add_zero] at h
    refine (ih (g 0 + 1) (by clear ih; grind only)).both (near_linear (OrderedAdd.sub_pos_iff.2 h) (g 0 + 1)) fun t t0 p q => ?_
    have := Preorder.lt_trans (OrderedRing.mul_lt_mul_of_pos_left p t0) q
    show d + t * g t < c
    clear ih p q; grind only

theorem Univariate.stays_nonzero {g : K → K} (hg : Univariate g) (h : g 1 ≠ 0) : Near fun t => g t ≠ 0 := by
  induction hg with
  | zero => exact (h rfl).elim
  | @horner g c hg ih =>
    by_cases c0 : c = 0
    · simp only [c0, AddCommMonoid.zero_add, Semiring.one_mul] at h ⊢
      exact (ih h).both (ih h) fun t t0 p _ zero => (Field.of_mul_eq_zero zero).elim (Preorder.ne_of_gt t0) p
    · have near := ((horner c hg).combine (-c) zero).stays_below 0 <| by
        simp only [Semiring.zero_mul, Semiring.add_zero, Ring.neg_mul, ← Semiring.pow_two]
        exact OrderedAdd.neg_pos_iff.1 (by rw [AddCommGroup.neg_neg]; exact OrderedRing.sq_pos c0)
      refine near.both near fun t _ p _ (zero : c + t * g t = 0) => Preorder.ne_of_lt p ?_
      rw [zero, Semiring.mul_zero, Semiring.add_zero]

noncomputable def affine (e : Expr) : Bool :=
  e.rec (fun _ => true) (fun _ => true) (fun _ a => a) (fun _ _ => and) (fun _ _ _ _ => false)
    (fun x _ _ b => (x matches .num _) && b) (fun _ _ _ => false) (fun _ _ a => a) fun _ _ _ _ => false

theorem eval_affine (x z : Nat → K) (t : K) {e : Expr} (h : affine e = true) :
    e.eval (mix x z t) = (1 - t) * e.eval x + t * e.eval z := by
  induction e with
  | num n => exact (by intro c; grobner : ∀ c : K, c = (1 - t) * c + t * c) _
  | var => rfl
  | neg a ha => show -a.eval _ = _ * -a.eval x + t * -a.eval z; rw [ha h]; clear ha; grobner
  | add a b ha hb =>
    show a.eval _ + b.eval _ = _ * (a.eval x + b.eval x) + t * (a.eval z + b.eval z)
    rw [ha (Bool.and_eq_true_iff.1 h).1, hb (Bool.and_eq_true_iff.1 h).2]; clear ha hb; grobner
  | mul a b _ hb =>
    cases a <;> try exact Bool.noConfusion h
    rename_i n _
    show OfNat.ofNat n * b.eval _ = _ * (OfNat.ofNat n * b.eval x) + t * (OfNat.ofNat n * b.eval z)
    rw [hb h]; generalize (OfNat.ofNat n : K) = c; grobner
  | over a n ha =>
    show a.eval _ / _ = _ * (a.eval x / _) + t * (a.eval z / _)
    simp only [ha h, Field.div_eq_mul_inv, Semiring.right_distrib, Semiring.mul_assoc]
  | _ => cases h

end Density

namespace By
open Density

/-- `y` is strictly between `x` and `z`. -/
def Between (x z y : Nat → K) : Prop := ∃ t, 0 < t ∧ t < 1 ∧ y = mix x z t

theorem convex {x z y : Nat → K} (between : Between x z y) (e : Expr) (hx : Shows x r e) (hz : Shows z r e)
    (ok : affine e = true := by decide +kernel) : Shows y r e := by
  obtain ⟨t, t0, t1, rfl⟩ := between
  have := Rel.holds_add (Rel.holds_mul (r := .gt) (OrderedAdd.sub_pos_iff.2 t1) hx.1) (Rel.holds_mul (r := .gt) t0 hz.1)
  rw [← eval_affine x z t ok] at this
  cases r <;> exact ⟨this⟩

theorem density {x : Nat → K} (σ : Nat → Expr) (s f : Expr) (positive : Shows x .gt (s.subst σ))
    (inside : ∀ y, Between x (fun i => (σ i).eval x) y → Shows y .ge s ∧ Shows y .ge (.mul s f))
    (ok : s.den ≠ 0 ∧ f.den ≠ 0 := by decide +kernel) : Shows x .ge f := cases f id fun negative => by
  have nonzero := Preorder.ne_of_gt (enter σ positive).1
  generalize (fun i => (σ i).eval x) = z at *
  have start : mix x z 0 = x := funext fun i => by clear inside; rw [mix]; grobner
  have stop : mix x z 1 = z := funext fun i => by clear inside; rw [mix]; grobner
  have below := (along x z ok.2).stays_below 0 (start.symm ▸ OrderedAdd.neg_pos_iff.1 negative.1)
  have apart := (along x z ok.1).stays_nonzero (stop.symm ▸ nonzero)
  have ⟨δ, δ0, never⟩ : Near fun _ : K => False :=
    (below.both apart fun _ _ => And.intro).both ⟨1, OrderedRing.zero_lt_one, fun _ _ => id⟩ fun t t0 signs t1 =>
      have ⟨hs, hsf⟩ := inside _ ⟨t, t0, t1, rfl⟩
      have s0 := (PartialOrder.le_iff_lt_or_eq.1 hs.1).resolve_right signs.2.symm
      Preorder.not_ge_of_lt (OrderedRing.mul_neg_of_pos_of_neg s0 signs.1) hsf.1
  have ⟨ε, ε0, half⟩ : ∃ ε : K, 0 < ε ∧ ε < δ := ⟨δ / 2, by clear inside never start stop nonzero; grind only⟩
  exact (never ε ε0 half).elim

end By
