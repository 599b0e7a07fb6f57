"""Profiles five training steps of a small perceptron in JAX, into the folder that it is given."""

from __future__ import annotations

import sys

import jax
import jax.numpy as jnp


def loss(weights: list[jax.Array], batch: jax.Array) -> jax.Array:
    for layer in weights:
        batch = jax.nn.gelu(batch @ layer)
    return jnp.square(batch).mean()


@jax.jit
def step(weights: list[jax.Array], batch: jax.Array) -> list[jax.Array]:
    return [layer - 1e-3 * slope for layer, slope in zip(weights, jax.grad(loss)(weights, batch))]


batch = jax.random.normal(jax.random.key(0), (2048, 1024))
weights = jax.block_until_ready(step([batch[:1024] / 32] * 3, batch))
with jax.profiler.trace(sys.argv[1]):
    for number in range(5):
        with jax.profiler.StepTraceAnnotation("train", step_num=number):
            weights = jax.block_until_ready(step(weights, batch))
