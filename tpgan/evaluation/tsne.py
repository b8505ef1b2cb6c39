"""Figure 8: a recognizer's feature space before and after frontalization."""

import io
import itertools

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE

from data_pipeline.errors import InputError
from data_pipeline.storage import files
from tpgan import metrics
from tpgan.evaluation.evaluator import Evaluator
from tpgan.recognizers.base import Recognizer

_PEOPLE, _PER_PERSON = 20, 50


class FeatureSpace:
    def __init__(self, evaluator: Evaluator, recognizer: Recognizer) -> None:
        people = evaluator.dataset.photos["person"][evaluator.probes]
        shuffle = np.random.default_rng(0).permutation
        chosen = [
            shuffle(evaluator.probes[people == x])[:_PER_PERSON]
            for x in np.unique(people)[:_PEOPLE]
        ]
        rows, embed = np.concatenate(chosen), evaluator.embedder(recognizer)
        if len(rows) < 4:
            raise InputError(
                f"--figure=tsne needs 4 probes or more, and the split has {len(rows)}."
            )
        batches = [
            {n: embed(x) for n, x in views.candidates.items()} for views in evaluator.views(rows)
        ]
        self._embeddings = {
            n: metrics.unit(np.concatenate([x[n] for x in batches])) for n in batches[0]
        }
        self._photos = evaluator.dataset.photos[rows]
        self._angles = abs(evaluator.dataset.angles(self._photos["yaw"]))

    def draw(self) -> np.ndarray:
        """A colour for each person, and a marker for each angle."""
        figure = Figure((5 * len(self._embeddings), 5.3), layout="constrained")
        colours = colormaps["tab20"](np.unique(self._photos["person"], return_inverse=True)[1])
        markers = dict(zip(np.unique(self._angles), itertools.cycle("os^DvP*X"), strict=False))
        tsne = TSNE(perplexity=min(30, len(colours) / 8 + 1), metric="cosine", random_state=0)
        for axes, (name, values) in zip(
            figure.subplots(1, len(self._embeddings)), self._embeddings.items(), strict=True
        ):
            points = tsne.fit_transform(values)
            for angle, marker in markers.items():
                these = self._angles == angle
                axes.scatter(*points[these].T, c=colours[these], marker=marker, s=28)
            axes.set_title(name, parse_math=False)
            axes.set(xticks=[], yticks=[])
        keys = [
            Line2D([], [], color="grey", marker=m, ls="", label=f"{a:g}°")
            for a, m in markers.items()
        ]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())[..., :3]

    def projector_files(self) -> dict[str, str]:
        """What TensorBoard's projector reads, by file name."""
        lines, texts, config = ["person\tyaw\tphoto"], {}, ""
        for photo in self._photos:
            person, name = (" ".join(text.split()) for text in (photo["person"], photo["name"]))
            lines.append(f"{person}\t{photo['yaw']:.0f}\t{files.as_text(name)}")
        for number, (name, values) in enumerate(self._embeddings.items()):
            np.savetxt(table := io.StringIO(), values, "%.5f", "\t")
            texts[f"{number}.tsv"] = table.getvalue()
            label = "".join(letter if letter.isalnum() else "_" for letter in name)
            config += (
                f'embeddings {{ tensor_name: "{number}_{label}" tensor_path: "{number}.tsv" '
                'metadata_path: "metadata.tsv" }\n'
            )
        return texts | {"metadata.tsv": "\n".join(lines) + "\n", "projector_config.pbtxt": config}
