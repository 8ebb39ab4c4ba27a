"""The sospf command."""
