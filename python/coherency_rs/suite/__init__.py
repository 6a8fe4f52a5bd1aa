"""Parks's test suite, for any objects: make scenes, score a model on them, and tune its options.

scenes = synthesize("objects/", "backgrounds/", Recipe(hidden=0.25))
evaluation = evaluate(model, scenes)
print(evaluation.overall.recall, evaluation.overall.precision)
"""

from coherency_rs.suite.coco import read_scenes, write_scenes
from coherency_rs.suite.evaluation import Evaluation, evaluate
from coherency_rs.suite.recipe import Recipe
from coherency_rs.suite.render import Camera
from coherency_rs.suite.report import write_report
from coherency_rs.suite.scores import Scores
from coherency_rs.suite.synth import synthesize
from coherency_rs.suite.truth import Instance, Scene
from coherency_rs.suite.tuning import tune
from coherency_rs.suite.verdicts import Verdicts, evaluate_inspection

__all__ = [
    "Camera",
    "Evaluation",
    "Instance",
    "Recipe",
    "Scene",
    "Scores",
    "Verdicts",
    "evaluate",
    "evaluate_inspection",
    "read_scenes",
    "synthesize",
    "tune",
    "write_report",
    "write_scenes",
]
