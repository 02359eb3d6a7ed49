"""Train a recurrent policy on `twins` wholly on the device, then pass it to `compare`.

The learner is REINFORCE. The argument is the number of updates, each on 128 episodes.
"""

import sys

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn

import maetad_env
from maetad_baselines import compare

UPDATES, COPIES, UNITS, GAMMA = int(sys.argv[1]) if sys.argv[1:] else 300, 128, 16, 0.8
env = maetad_env.jax_env("twins")


class Scorer(nn.Module):
    """One GRU scores every aggregator, from the agent's experience of it."""

    @nn.compact
    def __call__(self, observations, memory):
        parts = {name: observations[..., part] for name, part in env.observation_layout.items()}
        error = jnp.log(0.05 - parts["utility"]) * parts["tried"]
        here = (error * parts["connection"]).sum(-1, keepdims=True) + 0 * error
        seen = jnp.stack([parts["connection"], parts["tried"], 3 * parts["loads"], error, here], -1)
        memory = jnp.zeros((*error.shape, UNITS)) if memory is None else memory
        memory, features = nn.GRUCell(UNITS)(memory, nn.relu(nn.Dense(UNITS)(seen)))
        return nn.Dense(1)(features)[..., 0], memory


def episode(weights, key):
    """Each agent's [T, N] log chances of its actions, and its rewards."""

    def step(carry, key):
        observations, state, memory = carry
        seen = jnp.stack([observations[agent] for agent in env.agents])
        scores, memory = Scorer().apply(weights, seen, memory)
        action_key, env_key = jax.random.split(key)
        actions = jax.random.categorical(action_key, scores)
        by_agent = dict(zip(env.agents, actions, strict=True))
        observations, state, rewards, _, _ = env.step_env(env_key, state, by_agent)
        chances = nn.log_softmax(scores)[jnp.arange(env.num_agents), actions]
        return (observations, state, memory), (chances, jnp.stack([rewards[a] for a in env.agents]))

    keys = jax.random.split(key, 1 + env.max_steps)
    return jax.lax.scan(step, (*env.reset(keys[0]), jnp.zeros((12, 3, UNITS))), keys[1:])[1]


def loss(weights, key):
    chances, rewards = jax.vmap(episode, (None, 0))(weights, jax.random.split(key, COPIES))
    ahead = jnp.arange(env.max_steps) - jnp.arange(env.max_steps)[:, None]
    returns = jnp.where(ahead >= 0, GAMMA**ahead, 0) @ rewards
    return -(chances * (returns - returns.mean((0, 2), keepdims=True))).mean()


def update(carry, key):
    weights, moments = carry
    changes, moments = optimiser.update(jax.grad(loss)(weights, key), moments)
    return (optax.apply_updates(weights, changes), moments), None


optimiser = optax.adam(optax.linear_schedule(0.02, 0, UPDATES))
weights = Scorer().init(jax.random.key(0), jnp.zeros(env.observation_space("agent_0").shape), None)
keys = jax.random.split(jax.random.key(1), UPDATES)
(weights, _), _ = jax.lax.scan(update, (weights, optimiser.init(weights)), keys)


@jax.jit
def recurrent(observations, memory):
    return Scorer().apply(weights, observations, memory)


result = compare([recurrent, "probe"], scenario="twins")
print(f"test score: {result.estimate('recurrent').value:.2f}")
print(f"probe's: {result.estimate('probe').value:.2f}")
