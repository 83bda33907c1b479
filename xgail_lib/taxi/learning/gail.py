"""The two sides of eq. 4, as losses. Both sum over the ten actions exactly instead of sampling one.

D is the discriminator's belief that a pair (s, a) is the expert's; the paper's R in eq. 4 is 1 - D.
"""

from math import log

from torch import Tensor
from torch.nn.functional import softplus


def discriminator_logit(f: Tensor, log_policy: Tensor, knows_policy: bool) -> Tensor:
    """log D / (1 - D) for each action, from the reward net's logits f.

    Told the policy's own probabilities, f need only learn log(10 pi_E), which does not move as the
    policy learns (Fu, Luo and Levine, 2018).
    """
    return f - log_policy.detach() - log(f.shape[-1]) if knows_policy else f


def discriminator_loss(expert_logit: Tensor, expert: Tensor, own_logit: Tensor, policy: Tensor) -> Tensor:
    """-E_expert[log D] - E_policy[log(1 - D)], given each side's action probabilities (N, 10)."""
    on_expert = (expert * softplus(-expert_logit)).sum(1).mean()
    on_policy = (policy.detach() * softplus(own_logit)).sum(1).mean()
    return on_expert + on_policy


def policy_gain(own_logit: Tensor, log_policy: Tensor, ahead: Tensor | float, entropy: float) -> Tensor:
    """(N,): E_policy[-log(1 - D) - log 2 + value ahead] + lambda H, which the policy maximises.

    Without the log 2 every step would pay, and a taxi would learn never to pick anybody up.
    """
    reward = softplus(own_logit.detach()) - log(2)
    return (log_policy.exp() * (reward + ahead - entropy * log_policy)).sum(1)
