"""A scripted teacher model, and the service on top of it."""

import math
import re

from backtrail.llm.model import Model
from backtrail.llm.transport import Transport
from backtrail.records.teacher import GroupsRequest
from backtrail_teacher.catalogue import Policies
from backtrail_teacher.policy import Calibration
from backtrail_teacher.readiness import Readiness
from backtrail_teacher.service import TeacherService
from tests.support.pipeline import ROOT, MemoryJournal
from tests.support.script import ScriptedBackend

QUESTION = "Which river is it?"
SUFFICIENT = "It is named Blue Danube here."
PARTIAL = "It is named Danube here."
USELESS = "Nothing of use."
SHIPPED = Policies(ROOT / "absent")


class Reader:
    """Finds evidence sufficient if it says `named X here`, and ambiguous if it says so twice. X is its answer."""

    def __init__(self, aligned=None):
        self.aligned = aligned

    def names(self, messages):
        return re.findall(r"named (.*?) here", messages[-1]["content"].partition("</passages>")[0])

    def first_token(self, messages):
        likely = ("No", "Yes", "Ambiguous")[min(len(self.names(messages)), 2)]
        return [(token, math.log(0.9 if token == likely else 0.05)) for token in ("Yes", "No", "Ambiguous")]

    def text(self, messages, prefill, schema, sample):
        if reference := re.search(r"(?m)^Reference answer: (.*)", messages[-1]["content"]):
            return reference[1] if self.aligned is None else self.aligned
        return next(iter(self.names(messages)), "It says nothing.")


class MemoryAudit:
    def __init__(self):
        self.records = []

    async def append(self, records):
        self.records += records


def service_on(backend, policy="fast", corpus=None, deadline_seconds=60):
    """With a threshold of 0.5, so that it makes no calls to calibrate."""
    calibration = Calibration(
        model=backend.info.identity, source="test", cases=0, model_auc=1, auc=1, balanced_accuracy=1
    )
    frozen = SHIPPED.find(policy).model_copy(update={"calibration": calibration})

    async def connect():
        return Model(Transport(backend, pause_seconds=0.001, outage_seconds=0.05), MemoryJournal())

    return TeacherService(
        Readiness(connect, SHIPPED, frozen), lambda name: corpus, MemoryAudit(), deadline_seconds, 0.1
    )


def scripted_service(script=None, **options):
    backend = ScriptedBackend(script or Reader())
    return service_on(backend, **options), backend


def plain(*evidence, answer="wrong"):
    return {"evidence": list(evidence), "answer": answer}


def group(*rollouts, references=("Blue Danube",), question=QUESTION):
    return {"question": question, "references": list(references), "rollouts": list(rollouts)}


async def score(service, *groups, **terms):
    return await service.score_groups(GroupsRequest(groups=groups, **terms))


def serving(command, *arguments, **variables):
    """`backtrail serve teacher` as a process. Yields its URL once it is healthy, and the process."""
    return command.serving("serve", "teacher", "--base-url", command.url, *arguments, **variables)
