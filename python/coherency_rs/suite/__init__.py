"""Parks's test suite, for any objects: make scenes, score a model on them, and tune its options.

scenes = synthesize("objects/", "backgrounds/", Recipe(hidden=0.25))
evaluation = evaluate(model, scenes)
print(evaluation.overall.recall, evaluation.overall.precision)
"""

from coherency_rs.suite.coco import read_scenes, write_scenes
from coherency_rs.suite.evaluation import Evaluation, evaluate
from coherency_rs.suite.poses import evaluate_poses
from coherency_rs.suite.recipe import Recipe
from coherency_rs.suite.render import Camera
from coherency_rs.suite.report import write_report
from coherency_rs.suite.scores import Scores
from coherency_rs.suite.synth import synthesize, synthesize_video
from coherency_rs.suite.tracks import TrackScores, score_tracks
from coherency_rs.suite.truth import Instance, Scene
from coherency_rs.suite.tuning import tune
from coherency_rs.suite.verdicts import Verdicts, evaluate_inspection
from coherency_rs.suite.videos import Motion

__all__ = [
    "Camera",
    "Evaluation",
    "Instance",
    "Motion",
    "Recipe",
    "Scene",
    "Scores",
    "TrackScores",
    "Verdicts",
    "evaluate",
    "evaluate_inspection",
    "evaluate_poses",
    "read_scenes",
    "score_tracks",
    "synthesize",
    "synthesize_video",
    "tune",
    "write_report",
    "write_scenes",
]
