"""The notebook API, the rendering of explanations, and the `mlflow.pyfunc` model."""
