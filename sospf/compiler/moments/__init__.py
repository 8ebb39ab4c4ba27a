"""Relaxations of moment systems, whose formulas are affine in moment tensors."""
