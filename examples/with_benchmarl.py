"""Train BenchMARL's VDN on the task `convention`, and score it on the test split.

The argument is the number of iterations, each of 64 episodes.
"""

import sys
import tempfile

import torch
from benchmarl.algorithms import VdnConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models.mlp import MlpConfig
from tensordict import TensorDict
from torchrl.envs.utils import ExplorationType, set_exploration_type

from maetad_baselines import compare
from maetad_baselines.benchmarl_task import MatchingTask

iterations, frames = int(sys.argv[1]) if sys.argv[1:] else 150, 64 * 25
config = ExperimentConfig.get_from_yaml()
config.max_n_frames, config.off_policy_collected_frames_per_batch = iterations * frames, frames
config.off_policy_n_envs_per_worker, config.off_policy_memory_size = 64, 20 * frames
config.off_policy_n_optimizer_steps, config.off_policy_train_batch_size = 20, 256
config.lr, config.gamma, config.polyak_tau = 0.002, 0.5, 0.02
config.evaluation, config.loggers, config.create_json = False, [], False
model = MlpConfig(num_cells=[64, 64], layer_class=torch.nn.Linear, activation_class=torch.nn.ReLU)
with tempfile.TemporaryDirectory() as config.save_folder:
    experiment = Experiment(MatchingTask("convention"), VdnConfig.get_from_yaml(), model, 0, config)
    experiment.run()


@torch.no_grad()
@set_exploration_type(ExplorationType.DETERMINISTIC)
def vdn(observations):
    agents = TensorDict({"observation": observations}, observations.shape[:2])
    return experiment.policy(TensorDict({"agents": agents}, len(agents)))["agents", "action"]


print(f"test score: {compare([vdn], scenario='convention').estimate('vdn').value:.2f}")
