"""What tools return, for the tests of the lean profile."""

import sys

TESTS = (
    "".join(f"=== RUN   TestCase{n}\n--- PASS: TestCase{n} (0.00s)\n" for n in range(80))
    + "=== RUN   TestSum\n    sum_test.go:9: got 3, want 4\n--- FAIL: TestSum (0.00s)\n"
    + "FAIL\nFAIL\texample.test/sum\t0.01s\n"
)


def module(name, word="field", functions=12):
    def body(n):
        return "".join(f"    total += request.{word}_{name}[{n}] * {k}\n" for k in range(10))

    return "".join(f"def {name}_{n}(request):\n{body(n)}\n" for n in range(functions))


def failing_suite(home):
    """Writes a project's tests, and returns the command that runs them."""
    tests = "".join(f"def test_{n}(): pass\n" for n in range(150))
    home.write("project/test_many.py", tests + "def test_bad(): assert 1 == 2\n")
    return f"{sys.executable} -m pytest -v -p no:cacheprovider"


def is_shortened(text):
    return "assert 1 == 2" in text and "test_77" not in text and "scrimp receipts" in text
