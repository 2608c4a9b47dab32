from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"
# Text that each notebook's HTML outputs must contain.
EXPECTED_OUTPUTS = {
    "1-tour": "Number 1 in For you.",
    "2-a-night-in-sql": "new_releases",
    "3-a-new-release": "The Coronation Job</h1>",
}


def test_notebooks_run_and_are_stored_without_outputs(demo_home, monkeypatch):
    assert {path.stem for path in NOTEBOOK_DIRECTORY.glob("*.ipynb")} == EXPECTED_OUTPUTS.keys()
    monkeypatch.setenv("MLAM_HOME", str(demo_home))
    # One kernel, reset between notebooks, imports the libraries only once.
    combined, cells = nbformat.v4.new_notebook(), {}
    for name in EXPECTED_OUTPUTS:
        notebook = nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", 4)
        cells[name] = [cell for cell in notebook.cells if cell.cell_type == "code"]
        assert not any(cell.outputs or cell.execution_count for cell in cells[name])
        combined.cells += [*cells[name], nbformat.v4.new_code_cell("%reset -f")]
    NotebookClient(
        combined, timeout=600, resources={"metadata": {"path": NOTEBOOK_DIRECTORY}}
    ).execute()
    for name, expected in EXPECTED_OUTPUTS.items():
        outputs = [output.get("data", {}) for cell in cells[name] for output in cell.outputs]
        assert any(expected in data.get("text/html", "") for data in outputs), name
