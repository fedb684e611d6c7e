"""The menu of what Search compares images by, and of how it ranks them."""

from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import Signal
from qtpy.QtGui import QAction, QActionGroup
from qtpy.QtWidgets import QMenu, QWidget

from ...images import dinov2
from ...retrieval import Index, PublishedMethod
from ...retrieval.describing.encoder import BUILT_IN, DEFAULT_FEATURES

# The user's word for each feature, and what it means.
FEATURE_WORDS = {
    "bow": ("details", "the very same small things (BOW)"),
    "vlad": ("texture", "the same kind of surface (VLAD)"),
    "gist": ("layout", "where the edges are (GIST)"),
    "hsv": ("colour", "stains and brightness (HSV)"),
    "dinov2": ("meaning", "a network, downloaded once (DINOv2)"),
}
PUBLISHED_NEIGHBOURS = (2, 4, 8, 16, 40)


def feature_word(name: str) -> str:
    """Return what the panel calls a feature."""
    return FEATURE_WORDS.get(name, (name,))[0]


class OptionsMenu(QMenu):
    """Features and channels, which take an update, and the ranking, which takes a new search."""

    build_changed = Signal()
    ranking_chosen = Signal(object)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._features = {}
        for name, (word, meaning) in FEATURE_WORDS.items():
            self._features[name] = self._tick(self, f"{word.capitalize()}: {meaning}")
        self.show_features(DEFAULT_FEATURES)
        if not dinov2.is_installed():
            self._features["dinov2"].setText(dinov2.INSTALL_HINT)
            self._features["dinov2"].setEnabled(False)
        self.addSeparator()
        self.channel_menu, ranking = self.addMenu("Channels"), self.addMenu("Ranking")
        self.channel_menu.menuAction().setVisible(False)
        self.rankings: dict[bool | PublishedMethod, QAction] = {
            True: ranking.addAction("Automatic"),
            False: ranking.addAction("Plain: no re-ranking"),
        }
        published = ranking.addMenu("As published by Yang, Matei and Davis")
        for count in PUBLISHED_NEIGHBOURS:
            self.rankings[PublishedMethod(count)] = published.addAction(f"{count} neighbours")
        group = QActionGroup(self)
        for method, action in self.rankings.items():
            action.setCheckable(True)
            group.addAction(action)
            action.triggered.connect(partial(self._choose_ranking, method))
        self.show_ranking(True)

    @property
    def features(self) -> list[str]:
        """The ticked features."""
        return [name for name, action in self._features.items() if action.isChecked()]

    @property
    def channels(self) -> list[str] | None:
        """The ticked channels, if there is a choice."""
        actions = self.channel_menu.actions()
        return [action.data() for action in actions if action.isChecked()] if actions else None

    def show_features(self, features: Sequence[str]) -> None:
        """Tick these features."""
        for name, action in self._features.items():
            action.setChecked(name in features)

    def show_index(self, index: Index) -> None:
        """Tick what an index compares. The channels of a layer are chosen with the layer."""
        if "objects" not in index.origin:
            self.show_features([x for x in index.features if x in BUILT_IN] or self.features)
        self.channel_menu.clear()
        choice = index.channels if index.folder else None
        for name in choice.among if choice and len(choice.among) > 1 else ():
            action = self._tick(self.channel_menu, name.replace("&", "&&"))
            action.setData(name)
            action.setChecked(choice is not None and name in choice.names)
        self.channel_menu.menuAction().setVisible(not self.channel_menu.isEmpty())

    def show_ranking(self, method: bool | PublishedMethod) -> None:
        """Tick a ranking, or none if the console has chosen one that is not listed."""
        for listed, action in self.rankings.items():
            action.setChecked(listed == method)

    def _choose_ranking(self, method: bool | PublishedMethod, *_: object) -> None:
        self.ranking_chosen.emit(method)

    def _tick(self, menu: QMenu, text: str) -> QAction:
        action = menu.addAction(text)
        action.setCheckable(True)
        action.triggered.connect(self.build_changed)
        return action
