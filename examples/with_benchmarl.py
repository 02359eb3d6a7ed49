"""Train BenchMARL's MAPPO for two iterations, through a custom task."""

import tempfile

from benchmarl.algorithms import MappoConfig
from benchmarl.environments.pettingzoo.common import PettingZooClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models.mlp import MlpConfig
from torchrl.envs import PettingZooWrapper

import maetad_env


class MatchingTask(PettingZooClass):
    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        return lambda: PettingZooWrapper(
            maetad_env.parallel_env(**self.config), return_state=True, seed=seed, device=device
        )

    def supports_continuous_actions(self):
        return False

    def supports_discrete_actions(self):
        return True

    def has_state(self):
        return True

    @staticmethod
    def env_name():
        return "maetad"


config = ExperimentConfig.get_from_yaml()
config.max_n_iters, config.on_policy_collected_frames_per_batch = 2, 200
config.on_policy_n_envs_per_worker, config.on_policy_n_minibatch_iters = 2, 2
config.on_policy_minibatch_size, config.evaluation, config.loggers = 100, False, []
with tempfile.TemporaryDirectory() as config.save_folder:
    experiment = Experiment(
        task=MatchingTask("digits", {"scenario": "digits", "max_cycles": 25}),
        algorithm_config=MappoConfig.get_from_yaml(),
        model_config=MlpConfig.get_from_yaml(),
        seed=0,
        config=config,
    )
    experiment.run()
print(f"frames: {experiment.total_frames}")
