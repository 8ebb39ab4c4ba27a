"""The statements of Jia-Vempala (2019, v1) and Hopkins (2017), with their frozen certificates."""
