"""A `pyspark.ml` estimator and model with the interface of ALS. See docs/from-als.md."""

import warnings

lazy from mlam.spark.estimator import MLAM
lazy from mlam.spark.model import MLAMModel

__all__ = ["MLAM", "MLAMModel"]

# mlam is tested with pandas 3, and its users cannot act on this warning. Importing pyspark.ml
# raises it too, which the lazy imports above delay.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
