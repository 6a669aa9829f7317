import subprocess
import sys


def printed(code):
    return subprocess.check_output([sys.executable, "-c", f"if True:{code}"], env={}, text=True)


def test_a_deferred_package_loads_when_it_is_first_used():
    code = """
        import sys
        from scrimp.core.deferred import deferring
        with deferring("tomlkit"):
            import tomlkit.exceptions
            print("tomlkit.api" in sys.modules, tomlkit.dumps({"a": 1}), end="")
        with deferring("tomlkit"):
            print("dumps" in vars(sys.modules["tomlkit"]))
    """
    assert printed(code) == "False a = 1\nTrue\n"


def test_a_price_loads_no_http_client_and_leaves_the_catalogue_whole_for_others():
    code = """
        import datetime, sys
        from scrimp.pricing.catalogue import Catalogue
        print(Catalogue().card("claude-sonnet-4-6", "", datetime.date(2026, 9, 1)).is_priced)
        print({"asyncio", "httpx2"} & set(sys.modules))
        import genai_prices.types
        usage = genai_prices.types.Usage(output_tokens=1000)
        print(genai_prices.calc_price(usage, "claude-sonnet-4-6").total_price)
    """
    assert printed(code) == "True\nset()\n0.015\n"
