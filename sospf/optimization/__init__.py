"""Certified bounds (`minimize`) and SoS programs (`SosProgram`)."""
