import os

# Tests run side by side, and threads on small matrices would only contend.
os.environ.setdefault("OMP_NUM_THREADS", "1")
