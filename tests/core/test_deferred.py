import subprocess
import sys

from scrimp.core.deferred import deferring


def test_a_deferred_module_loads_when_it_is_first_used(tmp_path, monkeypatch):
    (tmp_path / "heavy.py").write_text("ANSWER = 42")
    monkeypatch.syspath_prepend(tmp_path)
    with deferring("heavy", "subprocess"):
        import heavy

        assert sys.modules["subprocess"] is subprocess
    assert "heavy" not in sys.modules
    assert heavy.ANSWER == 42
    assert sys.modules.pop("heavy").__file__ == str(tmp_path / "heavy.py")


def test_the_price_catalogue_loads_no_http_client_and_its_updater_still_has_one():
    code = """if True:
        import sys, scrimp.pricing.listed
        print({"asyncio", "httpx2"} & set(sys.modules))
        import genai_prices, httpx2
        print(type(genai_prices.UpdatePrices().request_timeout) is httpx2.Timeout)
    """
    printed = subprocess.check_output([sys.executable, "-c", code], env={}, text=True)
    assert printed == "set()\nTrue\n"
