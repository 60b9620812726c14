"""The panel for kernel k-means."""

from modescope.engine.cluster.kernel_kmeans.method import MAX_CLUSTERS, KernelKMeansMethod
from modescope.engine.scene.view import Layer
from modescope.gui.controllers.session import Session
from modescope.gui.panels.methods.base import MAX_INTEGER_SETTING, MethodPanel


class KernelKMeansPanel(MethodPanel):
    method = KernelKMeansMethod
    tooltip = "Kernel k-means: a given number of clusters, each around its mean in feature space"
    layers = {
        Layer.DENSITY: ("Field", "Shade the sum of the clusters' kernel means"),
        Layer.CONTOURS: ("Contours", "Draw lines of equal field"),
        Layer.CENTRES: ("Centres", "Mark the point nearest to each cluster's mean"),
        Layer.BASINS: ("Regions", "Colour every place by the cluster that it would join"),
    }
    tab_titles = ("Sweep", "Table", "Score")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.add_integer_box(
            "n_clusters", "Clusters", "How many clusters to make", (1, MAX_CLUSTERS), resets_auto_sigma=True
        )
        self.add_integer_box(
            "seed", "Seed", "The result depends on the start. Another seed tries others.", (0, MAX_INTEGER_SETTING)
        )
