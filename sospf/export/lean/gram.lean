/-! ## Large Gram matrices

Expanding `n` squares of `n` terms takes `n³` steps. With each vector packed into the digits of one number,
a row of the Gram matrix is a sum of `n` numbers, and `n²` steps are enough. -/

namespace Gram
open Expr (num add mul pow over)

/-- The combination of the basis whose coefficients are the digits of a number. -/
noncomputable def linear (B : Nat) (basis : List Expr) : Nat → Expr :=
  basis.rec (fun _ => num 0) fun b _ rest N => add (mul (num (N.mod B)) b) (rest (N.div B))

noncomputable def mass (B : Nat) (basis : List Expr) : Nat → Nat :=
  basis.rec (fun _ => 0) fun _ _ rest N => (N.mod B).add (rest (N.div B))

noncomputable def total (rows : List (Nat × Nat)) (f : Nat → Nat → Nat) : Nat :=
  rows.rec 0 fun row _ rest => row.rec fun w N => (f w N).add rest

/-- The sum of `w * linear (N / d) ^ 2` over the rows `(w, N)`, if no digit carries. -/
noncomputable def form (B : Nat) (rows : List (Nat × Nat)) (basis : List Expr) : Nat → Expr :=
  basis.rec (fun _ => num 0) fun b others rest d =>
    let diagonal := total rows fun w N => w.mul (((N.div d).mod B).pow 2)
    let row := total rows fun w N => ((w.mul 2).mul ((N.div d).mod B)).mul (N.div (d.mul B))
    add (mul b (add (mul (num diagonal) b) (linear B others row))) (rest (d.mul B))

noncomputable def sum (rows : List (Nat × Nat)) (f : Nat → Nat → K) : K := rows.rec 0 fun row _ rest => f row.1 row.2 + rest

variable (ρ : Nat → K)

theorem eval_cons : (linear B (b :: basis) N).eval ρ = (N % B : Nat) * b.eval ρ + (linear B basis (N / B)).eval ρ := by
  rw [← Semiring.ofNat_eq_natCast]; rfl

theorem mass_cons : mass B (b :: basis) N = N % B + mass B basis (N / B) := rfl

theorem total_cons : total ((w, N) :: rows) f = f w N + total rows f := rfl

theorem sum_cons {f : Nat → Nat → K} : sum ((w, N) :: rows) f = f w N + sum rows f := rfl

theorem no_carry (c : Nat) : ∀ N M, c * mass B basis N + mass B basis M < B →
    mass B basis (c * N + M) = c * mass B basis N + mass B basis M ∧
    (linear B basis (c * N + M)).eval ρ = c * (linear B basis N).eval ρ + (linear B basis M).eval ρ := by
  induction basis <;> intro N M h
  case nil => exact ⟨rfl, show (0 : K) = c * 0 + 0 by rw [Semiring.mul_zero, Semiring.add_zero]⟩
  case cons b basis ih =>
    simp only [mass_cons, eval_cons, Nat.mul_add] at h ⊢
    have ⟨high, low⟩ : (c * N + M) / B = c * (N / B) + M / B ∧ (c * N + M) % B = c * (N % B) + M % B := by
      refine (Nat.div_mod_unique (by omega)).2 ⟨?_, by omega⟩
      conv => rhs; rw [← Nat.mod_add_div N B, ← Nat.mod_add_div M B]
      simp only [Nat.mul_add, Nat.mul_left_comm B]; omega
    have ⟨masses, values⟩ := ih (N / B) (M / B) (by omega)
    rw [high, low, masses, values, Semiring.natCast_add, Semiring.natCast_mul]
    exact ⟨by omega, by clear ih h high low masses values; grobner⟩

theorem linear_total (c : Nat → Nat → Nat) (g : Nat → Nat) (h : (total rows fun w N => c w N * mass B basis (g N)) < B) :
    mass B basis (total rows fun w N => c w N * g N) = (total rows fun w N => c w N * mass B basis (g N)) ∧
    (linear B basis (total rows fun w N => c w N * g N)).eval ρ = sum rows fun w N => c w N * (linear B basis (g N)).eval ρ := by
  induction rows with
  | nil =>
    show mass B basis 0 = 0 ∧ (linear B basis 0).eval ρ = 0
    clear h; induction basis with
    | nil => exact ⟨rfl, rfl⟩
    | cons b _ ih =>
      rw [mass_cons, eval_cons, Nat.zero_div, Nat.zero_mod, ih.1, ih.2, Semiring.natCast_zero, Semiring.zero_mul]
      exact ⟨rfl, Semiring.add_zero 0⟩
  | cons row rows ih =>
    have ⟨masses, values⟩ := ih (Nat.lt_of_le_of_lt (Nat.le_add_left ..) h)
    rw [total_cons, total_cons, sum_cons, ← masses, ← values]
    exact no_carry ρ _ _ _ (masses ▸ h)

theorem total_le (h : ∀ w N, f w N ≤ g w N) : total rows f ≤ total rows g :=
  rows.rec (Nat.le_refl 0) fun _ _ => Nat.add_le_add (h ..)

theorem eval_form_cons : (form B rows (b :: basis) d).eval ρ =
    b.eval ρ * (OfNat.ofNat (total rows fun w N => w * (N / d % B) ^ 2) * b.eval ρ
      + (linear B basis (total rows fun w N => w * 2 * (N / d % B) * (N / (d * B)))).eval ρ)
      + (form B rows basis (d * B)).eval ρ := rfl

theorem eval_form : ∀ d, (total rows fun w N => w * mass B basis (N / d) ^ 2) < B →
    (form B rows basis d).eval ρ = sum rows fun w N => w * (linear B basis (N / d)).eval ρ ^ 2 := by
  induction basis <;> intro d h
  case nil =>
    show 0 = sum rows fun w _ => w * (0 : K) ^ 2
    clear h; induction rows with
    | nil => rfl
    | cons row _ ih => rw [sum_cons, ← ih, Semiring.pow_two, Semiring.mul_zero, Semiring.mul_zero, Semiring.add_zero]
  case cons b basis ih =>
    simp only [mass_cons, eval_cons, Nat.div_div_eq_div_mul] at h ⊢
    have cross (w x y : Nat) : w * 2 * x * y ≤ w * (x + y) ^ 2 :=
      Nat.le.intro (k := w * (x ^ 2 + y ^ 2)) (by clear ih h; grobner)
    have row := (linear_total ρ (fun w N => w * 2 * (N / d % B)) (· / (d * B))
      (Nat.lt_of_le_of_lt (total_le fun _ _ => cross ..) h)).2
    have rest := ih (d * B) <| Nat.lt_of_le_of_lt
      (total_le fun w _ => Nat.mul_le_mul_left w (Nat.pow_le_pow_left (Nat.le_add_left ..) 2)) h
    rw [eval_form_cons, row, rest, Semiring.ofNat_eq_natCast]
    clear ih h row rest cross; induction rows with
    | nil => show _ * ((0 : Nat) * _ + 0) + 0 = (0 : K); rw [Semiring.natCast_zero]; grobner
    | cons row _ ih =>
      rw [total_cons, sum_cons, sum_cons, sum_cons, ← ih]; clear ih
      simp only [Semiring.natCast_add, Semiring.natCast_mul, Semiring.natCast_pow]
      rw [← Semiring.ofNat_eq_natCast 2]
      generalize ((row.2 / d % B : Nat) : K) = x, (row.1 : K) = w; grobner

noncomputable def combination (entries : List (Nat × Expr)) (f : Expr → Expr) : Expr :=
  entries.rec (num 0) fun entry _ rest => entry.rec fun c e => add (mul (num c) (f e)) rest

end Gram

namespace By
open Gram Expr
variable {ρ : Nat → K}

/-- The weighted squares of the combinations of a basis that the rows `(weight, packed digits)` give. -/
theorem squares (B : Nat) (basis : List Expr) (rows : List (Nat × Nat))
    (ok : Nat.blt (total rows fun w N => w.mul ((mass B basis (N.div 1)).pow 2)) B = true := by decide +kernel) :
    Shows ρ .ge (form B rows basis 1) := by
  refine ⟨show 0 ≤ (form B rows basis 1).eval ρ from eval_form ρ 1 (Nat.blt_eq ▸ ok) ▸ ?_⟩
  exact rows.rec (le_refl _) fun _ _ => Rel.holds_add (r := .ge) (s := .ge)
    (OrderedRing.mul_nonneg OrderedRing.natCast_nonneg OrderedRing.sq_nonneg)

/-- The sum of `c * (b + e) ^ 2` over the entries `(c, e)`: one row of a diagonally dominant matrix. -/
theorem star (b : Expr) (entries : List (Nat × Expr)) : Shows ρ .ge
    (.add (mul b (.add (mul (combination entries fun _ => num 1) b) (mul (num 2) (combination entries id))))
      (combination entries (pow · 2))) := by
  refine ⟨?_⟩
  show 0 ≤ b.eval ρ * (eval ρ (combination ..) * b.eval ρ + 2 * eval ρ (combination ..)) + eval ρ (combination ..)
  induction entries with
  | nil => exact le_of_eq (show (0 : K) = _ * (0 * _ + 2 * 0) + 0 by grobner)
  | cons entry entries ih =>
    have step (c x y p q r : K) : c * (x + y) ^ 2 + (x * (p * x + 2 * q) + r) =
        x * ((c * 1 + p) * x + 2 * (c * y + q)) + (c * y ^ 2 + r) := by clear ih; grobner
    have one := (multiply (ρ := ρ) (natural entry.1) (square (.add b entry.2))).1
    exact le_trans (Rel.holds_add (s := .ge) one ih) (le_of_eq (step ..))

end By
