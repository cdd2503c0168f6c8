"""Update rules, one to a file, and their names."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from punn.errors import InputError, unknown
from punn.trainers.adaptive import AdaptiveDescent
from punn.trainers.annealing import Annealing
from punn.trainers.bayes import BayesianRegularisation
from punn.trainers.chain import Auto, Chain
from punn.trainers.conjugate import ScaledConjugateGradient
from punn.trainers.descent import GradientDescent
from punn.trainers.evolution import CMAES
from punn.trainers.genetic import Genetic
from punn.trainers.leapfrog import LeapFrog
from punn.trainers.marquardt import LevenbergMarquardt
from punn.trainers.random_search import RandomSearch
from punn.trainers.restarts import Restarts
from punn.trainers.rprop import Rprop
from punn.trainers.spectral import Spectral
from punn.trainers.swarm import ParticleSwarm
from punn.training.trainer import Trainer

__all__ = [
    "CMAES",
    "MATLAB_NAMES",
    "NAMES",
    "AdaptiveDescent",
    "Annealing",
    "Auto",
    "BayesianRegularisation",
    "Chain",
    "Genetic",
    "GradientDescent",
    "LeapFrog",
    "LevenbergMarquardt",
    "ParticleSwarm",
    "RandomSearch",
    "Restarts",
    "Rprop",
    "ScaledConjugateGradient",
    "Spectral",
    "Trainer",
    "resolve",
]

NAMES: dict[str, Any] = {
    "auto": Auto(),
    "random": RandomSearch(),
    "annealing": Annealing(),
    "pso": ParticleSwarm(),
    "ga": Genetic(),
    "cmaes": CMAES(),
    "leapfrog": LeapFrog(),
    "gd": GradientDescent(),
    "momentum": GradientDescent(momentum=0.9),
    "adaptive": AdaptiveDescent(),
    "adaptive-momentum": AdaptiveDescent(momentum=0.9),
    "spectral": Spectral(),
    "rprop": Rprop(),
    "scg": ScaledConjugateGradient(),
    "lm": LevenbergMarquardt(),
    "bayes": BayesianRegularisation(),
}
MATLAB_NAMES = {
    "traingd": "gd",
    "traingdm": "momentum",
    "traingda": "adaptive",
    "traingdx": "adaptive-momentum",
    "trainrp": "rprop",
    "trainscg": "scg",
    "trainlm": "lm",
    "trainbr": "bayes",
}


def resolve(trainer: str | Trainer, settings: Mapping[str, Any] | None = None) -> Trainer:
    """The trainer for a name such as "pso:particles=20+lm", with `settings` changed. An object passes through."""
    if isinstance(trainer, Trainer):
        return trainer
    if not isinstance(trainer, str):
        raise InputError(f"A trainer is a name or an instance of punn.trainers.Trainer, not {trainer!r}.")
    if len(stages := re.split(r"(?<!\de)\+", trainer)) > 1:
        if settings:
            raise InputError(f"In the chain {trainer!r}, write each setting after its trainer: pso:particles=20+lm.")
        return Chain([resolve(stage.strip()) for stage in stages])
    trainer, *assignments = trainer.split(":")
    try:
        settings = {**tomllib.loads("\n".join(assignments)), **(settings or {})}
    except tomllib.TOMLDecodeError:
        raise InputError(f"Settings are written like pso:particles=20:inertia=0.9, not {assignments}.") from None
    name = MATLAB_NAMES.get(trainer, trainer)
    if name not in NAMES:
        raise unknown("trainer", trainer, [*NAMES, *MATLAB_NAMES])
    known = [setting.name for setting in fields(NAMES[name])]
    for setting in settings:
        if setting not in known:
            raise unknown(f"{name} setting", setting, known)
    return replace(NAMES[name], **settings)
