"""EviBack: an evidence-bound teacher reward for groups in which every rollout failed."""
