"""What a search returns, and how it reads as text and as JSON."""

from dataclasses import dataclass, field
from typing import Any

from reidprep.support.console import table
from reidtrain.galleries.origins import Origin
from reidtrain.inference.pictures import Picture
from reidtrain.retrieval.verdicts import Calibration, Verdict


@dataclass(frozen=True)
class Match:
    """One gallery image in a query's ranking. Only its verdict says whether it is taken for the same person."""

    rank: int
    path: str
    similarity: float
    verdict: Verdict
    origin: Origin = field(repr=False, compare=False)


@dataclass(frozen=True)
class Result:
    """The answer for one query.

    Attributes:
        query: Its path, or `image 0`, `image 1` and so on if it was given as pixels.
        verdict: That of its best image that shows somebody; or `nobody` if the query itself shows nobody.
        threshold: The least similarity of a match, for this query in this gallery; None if there can be none.
        find_rate: The measured share of present people who get a match; None where the cameras look unlike
            those that it was measured on.
        matches: The best gallery images, best first.
        was_adapted_on: Whether the model was adapted on this very image, in which case it has no threshold.
    """

    query: str
    verdict: Verdict
    threshold: float | None
    find_rate: float | None
    matches: list[Match]
    picture: Picture = field(repr=False, compare=False)
    was_adapted_on: bool = False


@dataclass(frozen=True)
class Search:
    """A result for each query, in order. `print` shows them as tables."""

    results: list[Result]
    gallery_size: int
    calibration: Calibration | None = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        """What `reidtrain search --json` prints."""
        thresholds = [result.threshold for result in self.results if result.threshold is not None]
        return {
            "gallery_size": self.gallery_size,
            "threshold": max(thresholds, default=None),
            "false_match_rate": self.calibration and self.calibration.false_match_rate,
            "explanation": self.explanation(),
            "results": [
                {
                    "query": result.query,
                    "verdict": result.verdict,
                    "threshold": result.threshold,
                    "find_rate": result.find_rate,
                    "matches": [
                        {"rank": m.rank, "path": m.path, "similarity": m.similarity, "verdict": m.verdict}
                        for m in result.matches
                    ],
                }
                for result in self.results
            ],
        }

    def explanation(self) -> str:
        """What the verdicts given here do and do not show."""
        calibration = self.calibration
        if calibration is None:
            return "This model has no verdict thresholds. Set them with `reidtrain calibrate`."
        if calibration.thresholds.margins is None:
            return str(calibration)
        sentences = [
            f"A match must stand out from the query's look-alikes among these {self.gallery_size:,} images.",
            f"At most about {100 * calibration.false_match_rate:g}% of searches for an absent person give one.",
        ]
        if calibration.adapted_to:
            sentences.append(
                f"The model has been adapted to {calibration.adapted_to}, where nobody has measured how many people it "
                "misses, so what is not a match is uncertain."
            )
        else:
            sentences.append(
                f"Finding no match does not show that a person is absent: on {calibration.cache}, "
                f"{1 - calibration.present_found:.0%} of searches for a person who was there missed them."
            )
        judged = [result for result in self.results if result.verdict != "nobody"]
        if any(result.was_adapted_on for result in judged):
            sentences.append(
                "Where the model was adapted on the query itself, it has learnt its own guess at who that is, so the "
                "ranking stands but the verdict is uncertain."
            )
        if any(result.threshold is None and not result.was_adapted_on for result in judged):
            sentences.append("Where the gallery shows too few different people to judge by, the verdict is uncertain.")
        are_unfamiliar = any(result.threshold is not None and result.find_rate is None for result in judged)
        if are_unfamiliar and not calibration.adapted_to:
            sentences.append(
                "Strangers look more alike here than they did there, so the model may miss most people, and what is "
                "not a match is uncertain."
            )
        if any(result.verdict == "uncertain" and result.find_rate is not None for result in judged):
            sentences.append("An image that is very like the query, but not by enough, is uncertain.")
        if any(match.verdict == "nobody" for result in self.results for match in result.matches):
            sentences.append("A crop in which no person was found reads nobody, and never matches.")
        return " ".join(sentences)

    def __str__(self) -> str:
        sections = []
        for result in self.results:
            rows = [[str(m.rank), f"{m.similarity:.3f}", m.verdict, m.path] for m in result.matches]
            ranking = table([["rank", "similarity", "verdict", "image"], *rows], left=(2, 3))
            sections.append(f"{result.query}\n{ranking}")
        return "\n\n".join(sections)
