"""Position bias and off-policy evaluation, from logs of what was shown."""

from recgate.impressions.attention import Attention
from recgate.impressions.estimators import OffPolicy
from recgate.impressions.policy import policy_value
from recgate.impressions.window import Impressions, load

__all__ = ["Attention", "Impressions", "OffPolicy", "load", "policy_value"]
