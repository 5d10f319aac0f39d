import subprocess
import sys

import hamembed


def test_importing_loads_no_heavy_library():
    script = "import sys, hamembed; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    loaded = {name.partition(".")[0] for name in run.stdout.split()}
    assert "hamembed" in loaded
    assert not loaded & {"qiskit", "matplotlib", "sklearn", "pandas"}


def test_lazy_names_behave_like_attributes():
    assert dir(hamembed) == sorted(hamembed.__all__)
    assert all(hasattr(hamembed, name) for name in hamembed.__all__)
    assert not hasattr(hamembed, "absent")
