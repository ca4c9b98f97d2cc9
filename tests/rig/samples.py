"""The small project and the steps that many stories share."""

from tests.rig.steps import calls
from tests.rig.support import eventually

APP = {"app.py": "retries = 1\n"}
EDITED = {"app.py": "retries = 3\n"}
READ = calls("read_file", path="app.py")
EDIT = calls("edit_file", path="app.py", old_text="retries = 1", new_text="retries = 3")

CART = """\
def subtotal(items):
    return sum(price for price, quantity in items)


def shipping(total):
    return 0 if total >= 5000 else 490


def label(total):
    return f"{total / 100:.2f}"
"""
_FREE = "from cart import shipping\n\n\ndef test_free():\n    assert shipping(5000) == 0\n"
SHOP = {
    "cart.py": CART,
    "test_cart.py": _FREE,
    "legacy.py": "RATE = 1\n",
    "VERSION": "1.0\n",
}
COUNTED = CART.replace("sum(price for", "sum(price * quantity for")
REFUND = "\n\ndef refund(items):\n    return -subtotal(items)\n"
_TEST = "from cart import subtotal\n\n\ndef test_two():\n    assert subtotal([(5, 2)]) == 10\n"
# A turn that changes five files of `SHOP`, two of them by a command. No test runs `refund`.
RELEASE = [
    calls("read_file", path="cart.py"),
    calls("write_file", path="cart.py", content=COUNTED + REFUND)
    + calls("write_file", path="NEWS.md", content="# News\n\nQuantities count.\n")
    + calls("write_file", path="test_sum.py", content=_TEST)
    + calls("shell", command="rm legacy.py; echo 1.1 > VERSION"),
]
# A command that does not end, with a child of its own.
HANG = calls("shell", command="sleep 600 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait")


async def hanging_pids(project):
    """Wait until `HANG` runs, and return the ids of its processes."""
    await eventually((project.root / "pids").exists)
    return (project.root / "pids").read_text().split()
