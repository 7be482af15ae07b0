"""Refreshes src/table/prices/list.json from LiteLLM's package, without installing it.

    python3 scripts/refresh_prices.py [VERSION ...]

It takes the newest version, or those that are named, oldest first. A model that LiteLLM has dropped
keeps its last prices, since old logs still name it.
"""

import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

Table = dict[str, dict[str, Any]]

LIST = Path(__file__).resolve().parents[1] / "src/table/prices/list.json"
ABOUT = "sample_spec"
SOURCE = "LiteLLM's model_prices_and_context_window.json, under the MIT licence"
MAKERS = {"anthropic", "openai", "gemini", "vertex_ai-language-models"}
MODES = {"chat", "responses", "completion"}
PRICE = re.compile(
    r"((in|out)put_cost_per_token|cache_(read|creation)_input_token_cost(_above_1hr)?)(_above_\d+k_tokens)?"
    r"|tiered_pricing"
)


def download(requirement: str) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:"]
        subprocess.run([*pip, "--dest", folder, requirement], check=True)
        [wheel] = Path(folder).glob("*.whl")
        table: Table = json.loads(zipfile.ZipFile(wheel).read("litellm/model_prices_and_context_window_backup.json"))
        return table


def makers_prices(table: Table) -> Table:
    """A model is listed without a prefix. Google's own API comes after Vertex AI, and so wins."""
    found: Table = {}
    for name in sorted(table, key=lambda name: table[name].get("litellm_provider") == "gemini"):
        entry = table[name]
        prices = {key: value for key, value in sorted(entry.items()) if PRICE.fullmatch(key)}
        is_makers = entry.get("litellm_provider") in MAKERS and entry.get("mode") in MODES
        # A price of nothing mostly stands for a preview whose price was not known yet.
        if is_makers and prices.get("input_cost_per_token") and not name.startswith("ft:"):
            found[name.rpartition("/")[2]] = prices
    return found


def main() -> None:
    listed: Table = json.loads(LIST.read_text()) if LIST.exists() else {}
    listed.pop(ABOUT, None)
    for requirement in [f"litellm=={version}" for version in sys.argv[1:]] or ["litellm"]:
        listed |= makers_prices(download(requirement))
    about = {"list_prices_of": datetime.date.today().isoformat(), "source": SOURCE}
    entries = [(ABOUT, about), *sorted(listed.items())]
    lines = [f"{json.dumps(name)}:{json.dumps(entry, separators=(',', ':'))}" for name, entry in entries]
    LIST.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"{len(listed)} models")


if __name__ == "__main__":
    main()
