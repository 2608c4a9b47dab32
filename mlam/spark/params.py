"""The parameters of the estimator and the model: those of ALS, and three more."""

from collections.abc import Callable
from typing import Any

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.recommendation import _ALSModelParams

from mlam.errors import SettingsError


def make_setter(name: str) -> Callable[..., Any]:
    """Return the method `setName(value)`, which returns its instance."""

    def set_value(self: Params, value: Any) -> Any:
        return self._set(**{name: value})

    set_value.__doc__ = f"Set the parameter `{name}`."
    return set_value


def make_getter(name: str) -> Callable[..., Any]:
    def get_value(self: Params) -> Any:
        return self.getOrDefault(name)

    get_value.__doc__ = f"Return the parameter `{name}`, or its default."
    return get_value


def declare_param(name: str, doc: str, converter: Callable[[Any], Any]) -> Param:
    return Param(Params._dummy(), name, doc, converter)


class SharedParams(_ALSModelParams):
    """The model has these too, because `setWatches` reads the columns that `fit` reads."""

    ratingCol = declare_param("ratingCol", "column name for ratings", TypeConverters.toString)
    implicitPrefs = declare_param(
        "implicitPrefs", "whether ratingCol is a weight, never a dislike", TypeConverters.toBoolean
    )
    timestampCol = declare_param(
        "timestampCol", "column name for the time of each watch", TypeConverters.toString
    )
    includeAttributions = declare_param(
        "includeAttributions",
        "whether each recommendation has its sentences, words, cast members and source watches",
        TypeConverters.toBoolean,
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._setDefault(
            userCol="user",
            itemCol="item",
            ratingCol="rating",
            timestampCol="",
            implicitPrefs=False,
            includeAttributions=False,
            coldStartStrategy="nan",
        )

    getRatingCol = make_getter("ratingCol")
    getImplicitPrefs = make_getter("implicitPrefs")
    getTimestampCol = make_getter("timestampCol")
    getIncludeAttributions = make_getter("includeAttributions")
    setUserCol = make_setter("userCol")
    setItemCol = make_setter("itemCol")
    setRatingCol = make_setter("ratingCol")
    setTimestampCol = make_setter("timestampCol")
    setPredictionCol = make_setter("predictionCol")
    setImplicitPrefs = make_setter("implicitPrefs")
    setIncludeAttributions = make_setter("includeAttributions")
    setColdStartStrategy = make_setter("coldStartStrategy")
    setBlockSize = make_setter("blockSize")

    def _get_cold_start_strategy(self) -> str:
        strategy = self.getColdStartStrategy().lower()
        if strategy not in ("nan", "drop"):
            raise SettingsError(f"coldStartStrategy is {strategy!r}, expected 'nan' or 'drop'.")
        return strategy
