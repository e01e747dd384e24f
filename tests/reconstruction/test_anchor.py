from backtrail.records.artifact import Section
from backtrail.text.names import Mentions, unseen_names
from tests.support.pipeline import Pipeline
from tests.support.script import Script


class Blurter(Script):
    """Names the topic with each of these in turn, and then keeps to the last."""

    def __init__(self, *topics):
        super().__init__()
        self.topics, self.asked = topics, 0

    def text(self, messages, prefill, schema, sample):
        if prefill != "The paper studies the problem of":
            return super().text(messages, prefill, schema, sample)
        self.asked += sample == 0
        return self.topics[min(self.asked, len(self.topics)) - 1]


async def test_the_anchor_follows_the_artifacts_themes_and_cues(tools, artifacts):
    anchor = await Pipeline(tools).anchor(artifacts[0])
    assert anchor.brief.themes == ("dense retrieval", "retrieval-augmented generation")
    assert [len(sources) for sources in anchor.theme_sources] == [4, 4]
    assert {item.category for item in anchor.rubric} == {"coverage", "citation", "structure", "synthesis"}
    assert {"FreshKeep", "ANCE", "ColBERT"} <= set(anchor.names.methods)
    assert "Karpukhin" in anchor.names.authors


async def test_a_topic_that_leaks_is_induced_again(tools, artifacts):
    script = Blurter(" FreshKeep for question answering", " open-domain question answering by re-encoding passages")
    assert (await Pipeline(tools, script=script).anchor(artifacts[0])).brief.topic == "open-domain question answering"


async def test_a_topic_that_keeps_leaking_is_cleaned(tools, artifacts):
    script = Blurter(" FreshKeep for question answering")
    assert (await Pipeline(tools, script=script).anchor(artifacts[0])).brief.topic == "question answering"


async def test_a_heading_that_names_a_cited_method_does_not_become_a_theme(tools, artifacts):
    first, second = artifacts[0].sections
    artifact = artifacts[0].model_copy(
        update={"sections": (Section(heading="ColBERT and DPR", text=first.text), second)}
    )
    anchor = await Pipeline(tools).anchor(artifact)
    assert len(anchor.brief.themes) == 2
    assert "colbert" not in anchor.brief.themes[0].lower()
    assert not unseen_names(" ".join(anchor.brief.themes), anchor.names, Mentions())
