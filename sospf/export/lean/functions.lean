/-! ## Piecewise functions

The theorem at the end may use `abs`, `min` and `max`, which are defined here. -/

open Classical in
noncomputable def abs (a : K) : K := if a ≥ 0 then a else -a
open Classical in
noncomputable def min (a b : K) : K := if b ≥ a then a else b
open Classical in
noncomputable def max (a b : K) : K := if a ≥ b then a else b
open Classical in
noncomputable def indicator (P : Prop) : K := if P then 1 else 0

namespace Piece
variable (a b : K) {P Q : Prop}

theorem abs_true (h : a ≥ 0) : abs a = a := if_pos h
theorem abs_false (h : 0 > a) : abs a = -a := if_neg (Preorder.not_ge_of_lt h)
theorem min_true (h : b ≥ a) : min a b = a := if_pos h
theorem min_false (h : a > b) : min a b = b := if_neg (Preorder.not_ge_of_lt h)
theorem max_true (h : a ≥ b) : max a b = a := if_pos h
theorem max_false (h : b > a) : max a b = b := if_neg (Preorder.not_ge_of_lt h)
theorem ge_true (h : a ≥ b) : indicator (a ≥ b) = (1 : K) := if_pos h
theorem ge_false (h : b > a) : indicator (a ≥ b) = (0 : K) := if_neg (Preorder.not_ge_of_lt h)
theorem gt_true (h : a > b) : indicator (a > b) = (1 : K) := if_pos h
theorem gt_false (h : b ≥ a) : indicator (a > b) = (0 : K) := if_neg fun g => Preorder.not_ge_of_lt g h
theorem eq_true (h : a = b) : indicator (a = b) = (1 : K) := if_pos h
theorem eq_false (d : K) (difference : d = a - b) (h : d ^ 2 > 0) : indicator (a = b) = (0 : K) := if_neg fun same => by
  have zero : d ^ 2 = 0 := by grobner
  exact Preorder.ne_of_gt h zero

theorem holds (P : Prop) : indicator P > (0 : K) ↔ P := by
  unfold indicator; split
  · exact iff_of_true OrderedRing.zero_lt_one ‹_›
  · exact iff_of_false (Preorder.lt_irrefl _) ‹_›

theorem negation {a : K} (h : a > 0 ↔ P) : indicator (0 ≥ a) > (0 : K) ↔ ¬ P := by
  rw [holds, ← h]; grind only

theorem conjunction {a b : K} (ha : a > 0 ↔ P) (hb : b > 0 ↔ Q) : min a b > 0 ↔ P ∧ Q := by
  rw [← ha, ← hb]; unfold min; split <;> grind only

theorem disjunction {a b : K} (ha : a > 0 ↔ P) (hb : b > 0 ↔ Q) : max a b > 0 ↔ P ∨ Q := by
  rw [← ha, ← hb]; unfold max; split <;> grind only

end Piece
