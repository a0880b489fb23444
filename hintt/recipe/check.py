"""Before any stage runs: is everything that the stages will need in order?"""

from hintt.recipe.work import Experiment
from hintt.system import System


def run(experiment: Experiment) -> None:
    System(experiment.config.untrained())
