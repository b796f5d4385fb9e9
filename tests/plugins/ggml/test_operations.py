import collections
import os
import re

from programs import BUILD, DEVICE, LOADED, run

CLAIMED = (
    "ADD SUB MUL DIV SCALE CLAMP TANH SILU GELU GELU_ERF SWIGLU GEGLU GEGLU_ERF RMS_NORM ROPE "
    "SOFT_MAX SUM_ROWS ARGSORT CPY CONT DUP GET_ROWS SET_ROWS MUL_MAT MUL_MAT_ID FLASH_ATTN_EXT"
)

# The suite takes many minutes to fill and check its largest tensors.
LARGE = (
    r"n_mats=(32|128)|m=512,n=(17|32|129)|[\[,][0-9]{5,}[,\]]|nr=\[(32,32|16,16|1,256|1,16,16)"
    r"|kv=[0-9]{4}|kv=512,nb=[0-9]{2}"
)
# Recurrent layers, which we do not claim, and whose shapes differ between ggml 0.11 and 0.12.
RECURRENT = "head_count="
LEFT_OUT = RECURRENT if os.environ.get("ISOBIT_TEST_ALL_SIZES") else f"{RECURRENT}|{LARGE}"


def test_small_graphs():
    run([BUILD / "graph_tests"], LOADED)


def test_ggmls_own_suite_passes_on_all_that_is_claimed():
    command = [BUILD / "test-backend-ops", "test", "-b", DEVICE, "-p", f"^(?!.*({LEFT_OUT}))"]
    done = run(command, LOADED, check=False)
    lines = re.sub(r"\x1b\[[0-9;]*m", "", done.stdout).splitlines()
    assert [line for line in lines if "FAIL" in line] == []
    assert done.returncode == 0, done.stderr[-2000:]
    passed = collections.Counter(
        line.split("(")[0].strip() for line in lines if line.endswith("OK")
    )
    print(passed)
    assert [name for name in CLAIMED.split() if passed[name] == 0] == []
