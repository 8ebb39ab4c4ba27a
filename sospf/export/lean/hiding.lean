/-! ## Identities that hold whatever some of their parts stand for

A lemma applied to large expressions is checked with those as variables, and not expanded. -/

deriving instance BEq, ReflBEq, LawfulBEq for Expr

namespace Expr

noncomputable def partOr (parts : List Expr) (e other : Expr) : Expr := (parts.findIdx? (· == e)).rec other var

/-- Each of the parts becomes a variable, and the other variables move up to make room. -/
noncomputable def hide (parts : List Expr) (e : Expr) : Expr :=
  e.rec num (fun i => var (i.add parts.length)) (fun _ => neg) (fun x y a b => partOr parts (add x y) (add a b))
    (fun _ _ => sub) (fun x y a b => partOr parts (mul x y) (mul a b)) (fun x n a => partOr parts (pow x n) (pow a n))
    (fun _ n a => over a n) fun _ _ => div

theorem eval_hide (ρ : Nat → K) (parts : List Expr) : ∃ τ : Nat → K, ∀ e, (hide parts e).eval τ = e.eval ρ := by
  let τ (j : Nat) := if h : j < parts.length then parts[j].eval ρ else ρ (j - parts.length)
  have part {e other : Expr} (h : other.eval τ = e.eval ρ) : (partOr parts e other).eval τ = e.eval ρ := by
    unfold partOr
    cases found : parts.findIdx? (· == e)
    · exact h
    · have ⟨inside, same, _⟩ := List.findIdx?_eq_some_iff_getElem.1 found
      exact (dif_pos inside).trans (congrArg _ (eq_of_beq same))
  refine ⟨τ, fun e => ?_⟩
  induction e with
  | num => rfl
  | var i => exact (dif_neg (Nat.not_lt.2 (Nat.le_add_left _ i))).trans (congrArg ρ (Nat.add_sub_cancel ..))
  | neg _ a => exact congrArg (-·) a
  | add _ _ a b => exact part (both HAdd.hAdd a b)
  | sub _ _ a b => exact both HSub.hSub a b
  | mul _ _ a b => exact part (both HMul.hMul a b)
  | pow _ n a => exact part (congrArg (· ^ n) a)
  | over _ n a => exact congrArg (· / OfNat.ofNat n) a
  | div _ _ a b => exact both HDiv.hDiv a b

/-- The parts are only a hint: if the identity fails with them hidden, it is expanded whole. -/
noncomputable def isZeroHiding (parts : List Expr) (e : Expr) : Bool := (e.hide parts).isZero || e.isZero

theorem eval_isZeroHiding (ρ : Nat → K) {e : Expr} (h : e.isZeroHiding parts = true) : e.eval ρ = 0 :=
  have ⟨τ, hidden⟩ := eval_hide ρ parts
  (Bool.or_eq_true_iff.1 h).elim (fun zero => (hidden _).symm.trans (eval_isZero τ zero)) (eval_isZero ρ)

end Expr

theorem By.restateHiding {ρ : Nat → K} (parts : List Expr) (h : Shows ρ r a)
    (ok : (r.implies s && (a.sub b).isZeroHiding parts) = true := by decide +kernel) : Shows ρ s b :=
  By.rewrite h (Bool.and_eq_true_iff.1 ok).1 (Expr.eval_isZeroHiding ρ (Bool.and_eq_true_iff.1 ok).2)
