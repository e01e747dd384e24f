"""What the teacher shows to Prometheus. Each rate that matters is the ratio of two of these."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram

from backtrail.records.teacher import AuditRecord
from backtrail.records.usage import Usage


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, namespace="backtrail_teacher", registry=self.registry)

        self._groups = counter("groups", "Groups scored, by whether every rollout had failed.", "fallback")
        self._rollouts = counter("rollouts", "Rollouts sent to the teacher, by status.", "status")
        self._flags = counter("flags", "Flags on rollouts.", "flag")
        self._calls = counter("calls", "Calls made to the model.")
        self._hits = counter("cache_hits", "Calls that another rollout, request or step had already made.")
        self._tokens = counter("tokens", "Tokens of the calls made.", "kind")
        self.seconds = Histogram(
            "backtrail_teacher_request_seconds",
            "Time to score a request.",
            buckets=(0.1, 0.5, 2, 10, 30, 60, 120, 300, 600),
            registry=self.registry,
        )
        for status in ("S", "I", "A", "unscored"):
            self._rollouts.labels(status)

    def count(self, records: Sequence[AuditRecord], usage: Usage, grouped: bool) -> None:
        for record in records:
            if grouped:
                self._groups.labels(str(record.group.fallback).lower()).inc()
            for rollout in record.group.rollouts if record.group.fallback else ():
                self._rollouts.labels(rollout.status or "unscored").inc()
                for flag in rollout.flags:
                    self._flags.labels(flag).inc()
        self._calls.inc(usage.calls)
        self._hits.inc(max(0, sum(len(keys) for record in records for keys in record.calls) - usage.calls))
        for kind in ("prompt", "cached", "completion"):
            self._tokens.labels(kind).inc(getattr(usage, f"{kind}_tokens"))
